import pytest

from letterlock_connectors.web.markup import as_html

LINK = '<a href="{0}" target="_blank" rel="noopener noreferrer">{1}</a>'


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("# Plan\n**a**\n`<b>`", "<p><strong>Plan</strong></p><p><strong>a</strong><br><code>&lt;b&gt;</code></p>"),
        ("3. a\n4. b", '<ol start="3"><li>a</li><li>b</li></ol>'),
        ("<script>x</script>", "<p>&lt;script&gt;x&lt;/script&gt;</p>"),
        ("[a](javascript:x)", "<p>[a](javascript:x)</p>"),
        ('[a](<https://a.test/"b>)', f"<p>{LINK.format('https://a.test/&quot;b', 'a')}</p>"),
        ("![a](https://a.test/p)", f"<p>![a]({LINK.format('https://a.test/p', 'https://a.test/p')})</p>"),
        ("```\n  <i>\n```", "<pre>  &lt;i&gt;</pre>"),
        (">" * 30 + "<i>", f"<pre>{'&gt;' * 30}&lt;i&gt;</pre>"),
    ],
)
def test_markdown_becomes_html_that_runs_and_loads_nothing(markdown, html):
    assert as_html(markdown) == html
