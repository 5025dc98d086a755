"""Record the demo's replies from a llama.cpp server: record_example.py URL MODEL_NAME."""

import json
import sys
import urllib.request
from pathlib import Path

EXAMPLE_DIRECTORY = Path(__file__).parent.parent / "kgstore" / "example"
SAMPLE_COUNT = 8
QUESTIONS = {
    "borders": "Which countries share a land border with {}?",
    "currency": "What is the currency of {}?",
}
FEW_SHOT_ANSWERS = {
    "borders": {
        "Bolivia": "Argentina, Brazil, Chile, Paraguay, Peru",
        "Japan": "None",
        "Nepal": "China, India",
        "Kenya": "Ethiopia, Somalia, South Sudan, Tanzania, Uganda",
    },
    "currency": {"Japan": "yen", "France": "euro", "Sweden": "Swedish krona"},
}
CURRENCY_SUBJECTS = ("Croatia", "Estonia", "Latvia", "Lithuania", "Slovakia", "Slovenia")


def request_reply(url: str, country: str, relation: str, seed: int) -> dict[str, str]:
    def build_question(country: str) -> dict[str, str]:
        return {"role": "user", "content": QUESTIONS[relation].format(country)}

    messages = [{"role": "system", "content": "Reply with one line that starts with ANSWER:"}]
    for example_country, answer in FEW_SHOT_ANSWERS[relation].items():
        messages += [
            build_question(example_country),
            {"role": "assistant", "content": f"ANSWER: {answer}"},
        ]
    settings = {"temperature": 0.8, "top_p": 1, "top_k": 0, "min_p": 0, "max_tokens": 60}
    body = json.dumps({"messages": [*messages, build_question(country)], "seed": seed, **settings})
    request = urllib.request.Request(
        f"{url}/v1/chat/completions", body.encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as response:
        choice = json.load(response)["choices"][0]
    return {"reply": choice["message"]["content"], "finish_reason": choice["finish_reason"]}


def main(url: str, model: str) -> None:
    rows = (EXAMPLE_DIRECTORY / "facts.tsv").read_text("utf-8").splitlines()[1:]
    questions = [(country, "borders") for country in sorted({row.split("\t")[0] for row in rows})]
    questions += [(country, "currency") for country in CURRENCY_SUBJECTS]
    with (EXAMPLE_DIRECTORY / "replies.jsonl").open("w", encoding="utf-8") as replies:
        for country, relation in questions:
            for seed in range(SAMPLE_COUNT):
                record = {"subject": country, "relation": relation, "model": model}
                record |= request_reply(url, country, relation, seed)
                print(json.dumps(record, ensure_ascii=False), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
