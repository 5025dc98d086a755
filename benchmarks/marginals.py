"""The marginals of lm-kbc-2026, checked against an independent count from the raw text."""

import re
import tempfile
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from common import Triple, create_parser, read_records, run_kgstore

MARGINALS_QUERY = """MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity)
RETURN s.name AS s, f.relation AS r, o.name AS o, f.marginal AS marginal"""


def normalize_name(name: str) -> str:
    if re.fullmatch(r"(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?", name):
        return str(float(name.replace(",", "")))
    return " ".join(unicodedata.normalize("NFC", name.casefold()).split())


def is_separator(before: str, rest: str) -> bool:
    """Whether the comma that starts `rest` separates two answers, by the manual's rule."""
    starts_suffix = re.match(r", ?(D\.C|Jr|Sr|Inc|Ltd)\.?(,|$)", rest)
    in_parentheses = re.search(r"\([^()]*$", before) and re.match(r"[^()]*\)", rest)
    follows_digits = re.search(r"(^|[^\d.,])\d{1,3}(,\d{3})*$", before)
    in_number = follows_digits and re.match(r",\d{3}(\D|$)", rest)
    return not (starts_suffix or in_parentheses or in_number)


def split_answers(line: str) -> list[str]:
    answers = [""]
    for index, character in enumerate(line):
        if character == "," and is_separator(line[:index], line[index:]):
            answers.append("")
        else:
            answers[-1] += character
    return answers


def strip_emphasis(text: str) -> str:
    text = text.strip()
    inner = text.strip('*"')
    is_wrapped = text[:1] in '*"' and text[-1:] in '*"'
    return inner if is_wrapped and not {"*", '"'} & set(inner) else text


def parse_answers(reply: str) -> set[str] | None:
    """Return the normalized answers, or None if the reply is unusable."""
    if "ANSWER:" not in reply:
        return None
    before_next_question = reply[reply.index("ANSWER:") :].split("\nQUESTION:")[0]
    line = before_next_question.split("ANSWER:")[-1].strip().split("\n")[0]
    if not line:
        return None
    if re.search(r"([^\W\d]{5}|[\d*\")]| [A-Z])\.$", line):
        line = line[:-1]
    answers = [strip_emphasis(text) for text in split_answers(strip_emphasis(line)) if text.strip()]
    if len(answers) > 1:
        answers[-1] = answers[-1].removeprefix("and ")
    return {
        normalize_name(text) for text in answers if not re.match(r"none( \(|\.?$)", text.lower())
    }


def count_marginals(paths: list[Path]) -> dict[Triple, float]:
    samples_by_question = defaultdict(list)
    for path in paths:
        for record in read_records(path):
            question = normalize_name(record["subject"]), record["relation"]
            for answers in map(parse_answers, record["samples"]):
                if answers is not None:
                    samples_by_question[question].append(answers)
    marginals = {}
    for question, samples in samples_by_question.items():
        for answer, count in Counter(answer for sample in samples for answer in sample).items():
            marginals[*question, answer] = count / len(samples)
    return marginals


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--graph", help="an empty Neo4j store, instead of an embedded one")
    options = parser.parse_args()
    paths = sorted((options.data / "lm-kbc-2026").glob("samples-*.jsonl.gz"))
    graph_option = ["--graph", options.graph] if options.graph else []
    with tempfile.TemporaryDirectory() as directory:
        replayed = run_kgstore("--store", directory, *graph_option, "replay", *paths)
        rows = run_kgstore("--store", directory, *graph_option, "cypher", MARGINALS_QUERY).result
    stored = {
        (normalize_name(row["s"]), row["r"], normalize_name(row["o"])): row["marginal"]
        for row in rows
    }
    differences = sorted(stored.items() ^ count_marginals(paths).items())
    print(f"Replies: {replayed.result['outcomes']}")
    print(f"Marginals: {len(stored):,} stored, {len(differences)} differ {differences[:10]}")
    raise SystemExit(bool(differences))


if __name__ == "__main__":
    main()
