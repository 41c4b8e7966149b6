"""CPU a record as an SVG bar chart: a panel for each case and job, all on one scale."""

from html import escape

from .results import SYSTEMS, Metric, Row, number

_WIDTH, _MARGIN, _BARS_FROM, _LONGEST_BAR, _LINE = 720, 20, 160, 490, 22
_STYLE = """
text { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 }
.panel, text.weirstat { font-weight: 600 }
rect { fill: #afb8c1 }
rect.weirstat { fill: #0969da }
rect.paper { fill: #fff }
"""


def svg(rows: list[Row]) -> str | None:
    """Draws the first suite that measured CPU time, if there is one."""
    measured = [(row, cpu) for row in rows if (cpu := row.figures.get(Metric.CPU))]
    if not measured:
        return None
    suite = measured[0][0].suite
    bars = sorted((bar for bar in measured if bar[0].suite == suite), key=lambda bar: bar[1])
    panels = dict.fromkeys((row.case, row.job) for row, _ in measured if row.suite == suite and row.job)
    several_cases = len({case for case, _ in panels}) > 1

    title = f"CPU nanoseconds a record, {suite} suite (less is better)"
    y = _MARGIN + 14
    shapes = [_text(_MARGIN, y, title, "title")]
    for case, job in panels:
        y += _LINE + 12
        shapes.append(_text(_MARGIN, y, f"{job} job, {case}" if several_cases else f"{job} job", "panel"))
        for row, cpu in bars:
            if row.case == case and row.job in ("", job):
                y += _LINE
                length = max(round(_LONGEST_BAR * cpu / bars[-1][1]), 1)
                shapes += [
                    _text(_BARS_FROM - 8, y, SYSTEMS[row.system], row.system, anchor="end"),
                    f'<rect class="{row.system}" x="{_BARS_FROM}" y="{y - 12}" width="{length}" height="15" rx="2"/>',
                    _text(_BARS_FROM + length + 6, y, number(cpu), row.system),
                ]
    height = y + _MARGIN
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}">',
        f"<title>{title}</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="paper" width="{_WIDTH}" height="{height}" rx="6"/>',
    ]
    return "\n".join([*head, *shapes, "</svg>\n"])


def _text(x: int, y: int, text: str, style: str, anchor: str = "start") -> str:
    return f'<text class="{style}" x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
