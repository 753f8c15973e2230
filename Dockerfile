FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv==0.13.15
ENV UV_PROJECT_ENVIRONMENT=/opt/letterlock UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# The dependencies alone first, so that a change to the code does not fetch them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra teams --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra teams --no-editable

FROM python:3.11-slim
# A new volume takes its owner and mode from this directory.
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin letterlock \
    && install -d -o letterlock -g letterlock -m 700 /var/lib/letterlock
COPY --from=build /opt/letterlock /opt/letterlock
ENV PATH=/opt/letterlock/bin:$PATH LETTERLOCK_HOME=/var/lib/letterlock
USER 10001:10001
VOLUME /var/lib/letterlock
EXPOSE 8425 2525
ENTRYPOINT ["letterlock"]
CMD ["serve", "--require-init", "--http", "0.0.0.0:8425", "--smtp", "0.0.0.0:2525"]
