"""Writes a bag's page and its table of episodes."""

from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryFile, gettempdir

from icl_robot.errors import UserError
from icl_robot.recording.grid.bag import Bag
from icl_robot.recording.grid.summary import Summary
from icl_robot.recording.report.page import page
from icl_robot.recording.report.table import Row, Table, row_of
from icl_robot.settings.files import replacing, write_atomically

ROWS_ON_PAGE = 200


def write_report(bag: Bag, page_path: Path, table_path: Path | None = None) -> Summary:
    """The table is CSV, or JSON if its name ends so."""
    summary = Summary(bag)
    rows: list[Row] = []
    try:
        with TemporaryFile("w+", encoding="utf-8") as spool:
            table = Table(spool)
            for episode in summary.read():
                if len(rows) < ROWS_ON_PAGE:
                    rows.append(row_of(episode))
                if table_path:
                    table.add(row_of(episode))
            write_atomically(page_path, page(summary, rows))
            if table_path:
                as_json = table_path.suffix.lower() == ".json"
                with replacing(table_path) as file:
                    text = TextIOWrapper(file, "utf-8", newline="", write_through=True)
                    (table.write_json if as_json else table.write_csv)(text)
                    text.detach()
    except OSError as error:
        raise UserError(
            f"Cannot keep the table's rows in {gettempdir()}: {error.strerror}. Make room there, "
            "or set TMPDIR."
        ) from None
    return summary
