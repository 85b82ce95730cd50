"""The chart in `docs/performance.md`."""

from pathlib import Path

PATH = Path(__file__).parents[2] / "docs/images/serving.svg"
LEFT, WIDTH, ROW = 200, 380, 26


def draw(figures):
    """Pairs of bars, ours and then the peer's, each pair on a scale of its own."""
    rows, y = [], 44
    for pair in zip(figures[::2], figures[1::2], strict=True):
        longest = max(figure.value for figure in pair)
        for figure, colour in zip(pair, ("#2355d4", "#a3a6af"), strict=True):
            length = round(WIDTH * figure.value / longest)
            rows += [
                f'<text x="{LEFT - 10}" y="{y + 14}" text-anchor="end">{figure.what}</text>',
                f'<rect x="{LEFT}" y="{y}" width="{length}" height="18" rx="2" fill="{colour}"/>',
                f'<text x="{LEFT + length + 8}" y="{y + 14}">{figure.value:,.0f}</text>',
            ]
            y += ROW
        y += ROW // 2
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{y + 12}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
        '<text x="16" y="26" font-weight="bold">Requests per second</text>',
        *rows,
        "</svg>",
    ]
    PATH.write_text("\n".join(lines) + "\n")
