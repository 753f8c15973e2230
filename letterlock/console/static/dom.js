// Finding and making elements.

export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];
export const paragraph = (properties) => Object.assign(document.createElement("p"), properties);
export const button = (properties) => Object.assign(document.createElement("button"), properties);
