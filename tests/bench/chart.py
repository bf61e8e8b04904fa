"""The chart in docs/benchmarks.md: the GPUs that each scheduler leaves idle on each trace."""

from math import ceil

from bench.traces import PUBLISHED_FGD

SERIES = (
    ("slicefit", "#1565c0"),
    ("FGD, as published", "#ef8a17"),
    ("kube-scheduler, the better of LeastAllocated and MostAllocated", "#9aa0a6"),
)
LEFT, TOP, PLOT_WIDTH, BAR, GAP, TICK = 104, 84, 600, 13, 12, 200


def _idle(name, results):
    ours = results["least-stranded"]
    gpus_per_point = ours["idleGpus"] / (100 - ours["allocatedPercent"]["130"])
    return (
        ours["idleGpus"],
        gpus_per_point * (100 - PUBLISHED_FGD[name][1]),
        min(results[stock]["idleGpus"] for stock in ("least-allocated", "most-allocated")),
    )


def _text(x, y, words, more=""):
    return f'<text x="{x:.0f}" y="{y:.0f}"{more}>{words}</text>'


def _box(x, y, width, height, colour):
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def idle_gpus(runs):
    rows = {name: _idle(name, results) for name, results in runs.items()}
    most = TICK * ceil(max(map(max, rows.values())) / TICK)
    scale = PLOT_WIDTH / most
    group = len(SERIES) * BAR + GAP
    bottom = TOP + len(rows) * group
    width, height = LEFT + PLOT_WIDTH + 46, bottom + 30
    title = "GPUs left idle when demand is 130% of the cluster (fewer is better)"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        ' font-family="sans-serif" font-size="12" fill="#202124">',
        f"<title>{title}</title>",
        _box(0, 0, width, height, "#fff"),
        _text(16, 28, title, ' font-size="16" font-weight="bold"'),
    ]
    x = 16
    for label, colour in SERIES:
        parts += [_box(x, 46, 12, 12, colour), _text(x + 17, 56, label)]
        x += 40 + 6.5 * len(label)
    for tick in range(0, most + 1, TICK):
        x = LEFT + tick * scale
        parts.append(_box(x, TOP - 6, 1, bottom - TOP + 2, "#e3e5e8"))
        parts.append(_text(x, bottom + 12, tick, ' text-anchor="middle"'))
    for index, (name, figures) in enumerate(rows.items()):
        y = TOP + index * group
        parts.append(_text(LEFT - 8, y + 1.5 * BAR + 3, name, ' text-anchor="end"'))
        for figure, (_, colour) in zip(figures, SERIES, strict=True):
            parts.append(_box(LEFT, y, figure * scale, BAR - 2, colour))
            parts.append(_text(LEFT + figure * scale + 4, y + 10, round(figure), ' font-size="11"'))
            y += BAR
    return "\n".join([*parts, "</svg>\n"])
