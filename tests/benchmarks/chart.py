"""The chart in `docs/performance.md`."""

from pathlib import Path

PATH = Path(__file__).parents[2] / "docs/images/serving.svg"
LEFT, WIDTH, ROW = 150, 430, 26


def draw(figures):
    """A bar for each figure, all on one scale."""
    longest, rows, y = max(figure.value for figure in figures), [], 44
    for index, figure in enumerate(figures):
        y += ROW // 2 if index and "picledger" in figure.what else 0
        length = round(WIDTH * figure.value / longest)
        colour = "#2355d4" if "picledger" in figure.what else "#a3a6af"
        rows += [
            f'<text x="{LEFT - 10}" y="{y + 14}" text-anchor="end">{figure.what}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{length}" height="18" rx="2" fill="{colour}"/>',
            f'<text x="{LEFT + length + 8}" y="{y + 14}">{figure.value:,.0f}</text>',
        ]
        y += ROW
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{y + 12}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
        '<text x="16" y="26" font-weight="bold">Requests per second for one image</text>',
        *rows,
        "</svg>",
    ]
    PATH.write_text("\n".join(lines) + "\n")
