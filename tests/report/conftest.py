import html
import json
import os
import re
import shutil
import subprocess

import pytest

_CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files"
)
# Reports contain no script, so a second page loads the report in an iframe and measures it.
_PROBE_TEMPLATE = """\
<iframe src="{url}" style="width: {width}px; height: 800px; border: 0"></iframe>
<pre id="metrics"></pre>
<script>
onload = () => {{
  const view = frames[0], page = view.document, root = page.documentElement;
  metrics.textContent = JSON.stringify({{
    text: page.body.innerText,
    tags: [...new Set([...page.querySelectorAll("*")].map(element => element.localName))],
    overflow: root.scrollWidth - root.clientWidth,
    requests: view.performance.getEntriesByType("resource").length,
    drawings: [...page.querySelectorAll("svg")].map(svg => svg.getBBox().width),
  }});
}};
</script>"""


@pytest.fixture
def chromium(tmp_path):
    """Return a function of ``path`` and ``width`` that renders a page and returns its metrics."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Chromium is not installed")

    def measure_page(path, width):
        probe_path = tmp_path / "wrapper.html"
        probe_path.write_text(_PROBE_TEMPLATE.format(url=path.as_uri(), width=width))
        command = [executable, *_CHROMIUM_FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", probe_path.as_uri()]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            command.append("--no-sandbox")
        dom = subprocess.run(
            command, capture_output=True, text=True, timeout=120, check=True
        ).stdout
        return json.loads(html.unescape(re.search('<pre id="metrics">(.*?)</pre>', dom, re.S)[1]))

    return measure_page
