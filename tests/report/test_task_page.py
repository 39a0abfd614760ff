import numpy as np
import pandas as pd
import pytest

import covey

HTML_COLUMN_NAME = "<script>alert(1)</script><img src=x>" + "w" * 70


@pytest.fixture(scope="module")
def discovery():
    rng = np.random.default_rng(0)
    area, age = rng.uniform(40, 200, (2, 300)).round()
    price = (3000 * area + rng.normal(0, 10_000, 300)).round()
    is_sold = np.where(rng.normal(age, 30) < 80, "</style><video>", "no")
    columns = {HTML_COLUMN_NAME: area, "age": age, "price": price, "tax": price / 50}
    table = pd.DataFrame(columns).assign(sold=is_sold, email=[f"secret{i}" for i in range(300)])
    return covey.discover_tasks(table, targets=["price", "sold"])


def test_task_page_renders_escaped_without_overflow_or_requests(discovery, chromium, tmp_path):
    path = discovery.report(tmp_path / "page.html")
    metrics = chromium(path, 360)
    assert "secret" not in path.read_text(encoding="utf-8")
    assert f"{HTML_COLUMN_NAME} does most of the work" in metrics["text"]
    assert "Left out: tax, which restates the target." in metrics["text"]
    assert not {"script", "img", "video"} & set(metrics["tags"])
    assert (metrics["overflow"], metrics["requests"]) == (0, 0)


def test_task_page_shows_metrics_beside_trivial_guess(discovery, tmp_path):
    html = discovery.report(tmp_path / "page.html").read_text(encoding="utf-8")
    checks = {frame.target: frame.check for frame in discovery.frames}
    assert "<h1>2 tasks worth trying</h1>" in html and f">{checks['sold'].auc:.2f}<" in html
    assert all(
        f">{x:,.0f}<" in html for x in (checks["price"].error, checks["price"].trivial_error)
    )
