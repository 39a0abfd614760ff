"""The default strategy: generate many inexpensive partitions, and rank them with the ranker."""

from covey.plugins import Strategy, hookimpl


@hookimpl
def covey_strategies() -> list[Strategy]:
    """Return the portfolio strategy."""
    from covey.orchestrator.online.portfolio.search import search_portfolio

    description = "a learned ranker picks from many partitions"
    unused = ("extractor", "selector")
    return [Strategy("portfolio", search_portfolio, unused_options=unused, description=description)]
