"""Which all-time proofs of error and overflow in the corpus are certified, and what that costs.

BMC_BASELINE names the `bmc` command of release 0.1.0, which certifies nothing.
"""

import os
import shlex
import statistics

from benchmarks.measure import CORPUS, bmc, print_table, read_table

FOLDER = CORPUS / "controllers"
TABLES = ("published", "published-bound-20", "state-space", "filters", "feedback", "structs", "shipped")
BASELINE = os.environ.get("BMC_BASELINE")


def proofs(table):
    """The words and the run of each row that ends in a proof for all time."""
    for row in read_table(FOLDER / f"{table}.tsv"):
        words = ["check", FOLDER / row["file"], *shlex.split(row["options"])]
        is_asked = row["expected"] != "violated" and {"overflow", "quantization-error"} & set(words)
        if is_asked and (run := bmc(*words)).is_proof:
            yield words, run


def rows():
    for table in TABLES:
        found, ratios = list(proofs(table)), []
        for words, run in found if BASELINE else ():
            if (old := bmc(*words, command=[BASELINE], quiet=True)).is_proof:
                ratios.append(run.cpu / old.cpu)
        certified = sum(run.results[0]["certified"] for _, run in found)
        costs = (statistics.median(ratios), max(ratios)) if ratios else ("", "")
        yield table, len(found), certified, len(ratios), *costs


def main():
    if not FOLDER.is_dir():
        print(f"\nThe cost of certificates is skipped: no corpus at {CORPUS}.")
        return
    columns = ["table", "proofs", "certified", "also by 0.1.0", "times its CPU, median", "most"]
    print_table("Certified proofs of error and overflow (target: 1.5 times)", columns, rows())


if __name__ == "__main__":
    main()
