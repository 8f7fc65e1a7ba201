"""Draw the headline multiples as bars."""

from tools.measurements import ROOT, Measurement, meets_target, three_digits


def _falls_short(record: Measurement) -> bool:
    return meets_target(record) is False or record["ratio"] < 1


def draw(bars: list[Measurement], name: str, hardware: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 0.9 + 0.3 * len(bars)), layout="constrained")
    axes = figure.subplots()
    places, ratios = range(len(bars)), [record["ratio"] for record in bars]
    colours = ["#c0504d" if _falls_short(record) else "#2e7d6b" for record in bars]
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color=colours)
    for place, record in enumerate(bars):
        end = 1.1 * max(record["ratio"], record.get("target", 1))
        axes.text(end, place, f"{three_digits(record['ratio'])}x", va="center", fontsize=9)
    targets = [(record["target"], place) for place, record in enumerate(bars) if "target" in record]
    axes.scatter(
        [x for x, _ in targets], [y for _, y in targets], marker="|", s=160, color="black", zorder=3
    )
    axes.set_yticks(places, [f"{record['title']}: {record['by']}" for record in bars], fontsize=9)
    axes.set(
        xscale="log",
        xlim=(min(0.8, min(ratios) / 2), 4 * max(ratios)),
        ylim=(len(bars) - 0.4, -0.6),
    )
    axes.xaxis.set_major_formatter("{x:,g}x")
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(
        f"The peer's time over warpwood's, on {hardware}. Ticks mark targets.", fontsize=10
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(
            ROOT / "docs" / "images" / f"{name}.svg", metadata={"Date": None, "Creator": None}
        )
