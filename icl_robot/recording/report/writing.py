"""Writes a bag's page and its table of episodes."""

from pathlib import Path
from tempfile import TemporaryFile

from icl_robot.errors import UserError
from icl_robot.recording.bag.reader import Bag
from icl_robot.recording.report.page import page
from icl_robot.recording.report.summary import Summary
from icl_robot.recording.report.table import Row, Table, row_of
from icl_robot.settings.storing import write_atomically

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
            write_atomically(page_path, page(summary, rows).encode(errors="replace"))
            if table_path:
                as_json = table_path.suffix.lower() == ".json"
                table_path.parent.mkdir(parents=True, exist_ok=True)
                with table_path.open("w", encoding="utf-8", newline="") as file:
                    (table.write_json if as_json else table.write_csv)(file)
    except OSError as error:
        raise UserError(
            f"Cannot write {error.filename or table_path}: {error.strerror}. Make room there or "
            "choose another path."
        ) from None
    return summary
