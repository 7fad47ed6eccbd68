#!/usr/bin/env python3
"""Lays price lists over the built-in ones, region by region.

    assets/prices/rebuild.py aws 2027-01-31 eu-west-1.json us-east-1.json

A list is a CSV with the columns `region`, `instance_type` and `on_demand_price`, or any file that `sandtable --prices`
reads; for those, `sandtable` has to be on the PATH. A region that no list has stays as it is. Where a list has no spot
prices, each type keeps its saving on the on-demand price.
"""

import argparse
import csv
import gzip
import io
import subprocess
import tempfile
from pathlib import Path

Row = dict[str, str]
Region = dict[str, Row]

HERE = Path(__file__).parent
INDEX, PACK = HERE / "regions.csv", HERE / "prices.csv.gz"
INDEX_COLUMNS = ["cloud", "region", "zones", "date", "spot_date", "offset", "bytes"]
SHARES = ["spot_price", "sustained_price", "commit_1y_price", "commit_3y_price"]
COLUMNS = ["instance_type", "on_demand_price", *SHARES, "reclaimed_a_month"]
# The middle of each range that AWS's Spot Instance Advisor gives. Its last range is open.
RECLAIMED = {"<5%": "0.025", "5-10%": "0.075", "10-15%": "0.125", "15-20%": "0.175", ">20%": "0.25"}


def rows_of(text: str) -> list[Row]:
    return list(csv.DictReader(io.StringIO(text)))


def as_csv(columns: list[str], rows: list[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def figure(amount: float) -> str:
    return f"{amount:.7f}".rstrip("0").rstrip(".")


def plain_list(path: Path) -> list[Row] | None:
    data = path.read_bytes()
    text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode()
    if not {"region", "instance_type", "on_demand_price"} <= set(text.partition("\n")[0].strip().split(",")):
        return None
    rows = rows_of(text)
    for row in rows:
        if saving := row.get("spot_saving_percent"):
            row["spot_price"] = figure(float(row["on_demand_price"]) * (1 - int(saving) / 100))
        row["reclaimed_a_month"] = RECLAIMED.get(row.get("interruptions_a_month", ""), "")
    return rows


def through_sandtable(path: Path, region: str) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        written = Path(folder) / "prices.csv"
        command = ["sandtable", "prices", "--prices", str(path), "--set", f"region={region}", "--csv", str(written)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        rows = rows_of(written.read_text())
    listed = [row for row in rows if row["price_basis"] == "listed" and not row["zone"]]
    for row in listed:
        if row["currency"] != "USD":
            raise SystemExit(f"{path}: the built-in prices are in USD, and these are in {row['currency']}")
        row["on_demand_price"] = row["price"]
        row["spot_price"] = row["spot_price"] if row["spot_basis"] == "listed" else ""
    return listed


def completed(new: Row, old: Row) -> Row:
    ratio = float(new["on_demand_price"]) / float(old["on_demand_price"])
    kept = {column: figure(float(old[column]) * ratio) for column in SHARES if old[column]}
    return old | kept | {column: cell for column, cell in new.items() if cell}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cloud", choices=["aws", "gcp", "azure"])
    parser.add_argument("date", help="of the lists")
    parser.add_argument("--spot-date", help="of their spot prices, if it is another")
    parser.add_argument("--keep-unlisted", action="store_true", help="keep the types that the lists lack")
    parser.add_argument("lists", nargs="+", type=Path)
    options = parser.parse_args()

    index, pack = rows_of(INDEX.read_text()), PACK.read_bytes()
    plain = {path: plain_list(path) for path in options.lists}
    members: list[bytes] = []
    for entry in index:
        member = pack[int(entry["offset"]) :][: int(entry["bytes"])]
        fresh: list[Row] = []
        for path, rows in plain.items() if entry["cloud"] == options.cloud else []:
            region = entry["region"]
            fresh += through_sandtable(path, region) if rows is None else [r for r in rows if r["region"] == region]
        if fresh:
            old: Region = {row["instance_type"]: row for row in rows_of(gzip.decompress(member).decode())}
            new: Region = dict(old) if options.keep_unlisted else {}
            for row in fresh:
                name = row["instance_type"]
                new[name] = completed(row, old[name]) if name in old else row
            entry["date"] = options.date
            if any(row.get("spot_price") for row in fresh):
                entry["spot_date"] = options.spot_date or options.date
            member = gzip.compress(as_csv(COLUMNS, [new[name] for name in sorted(new)]).encode(), mtime=0)
        entry["offset"], entry["bytes"] = str(sum(map(len, members))), str(len(member))
        members.append(member)
    PACK.write_bytes(b"".join(members))
    INDEX.write_text(as_csv(INDEX_COLUMNS, index))


if __name__ == "__main__":
    main()
