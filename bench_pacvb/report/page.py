"""index.html: one file, which needs nothing beside it."""

import base64
from collections.abc import Mapping, Sequence

import jinja2

from ..runner.suite import DEFAULT_TITLE
from .machines import described
from .over_seeds import LEGEND
from .pictures import Picture
from .sections import Section
from .summary import summaries
from .wording import findings

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("bench_pacvb.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()


def page(
    sections: Sequence[Section],
    pictures: Sequence[Sequence[Picture]],
    commands: Mapping[str, Sequence[str]],
) -> str:
    """`pictures` has those of each section."""
    records = [record for section in sections for record in section.records]
    machines = [machine for section in sections for machine in section.machines]
    verdicts = [verdict for section in sections for verdict in section.verdicts]
    problems = dict.fromkeys(record.cell.case.problem for record in records)
    return _TEMPLATES.get_template("index.html").render(
        title=sections[0].suite.title if len(sections) == 1 else DEFAULT_TITLE,
        findings={problem: findings(verdicts, problem) for problem in problems},
        legend=LEGEND,
        sections=sections,
        pictures=pictures,
        summaries=summaries,
        commands=commands,
        machines={
            machine: described(record.hardware)
            for machine, record in zip(machines, records, strict=True)
            if record.hardware
        },
        versions=list(dict.fromkeys(described(record.versions) for record in records)),
        credits={record.cell.case.data: record.data_credit for record in records},
    )
