"""Golden tests of the keys and hashes that stores and backups contain.

Existing stores depend on every literal here. If a test fails after a rename, restore the
serialization key; do not update the expected value.
"""

import io
import json
import zipfile
import zlib
from itertools import product

import numpy as np
import pytest

from kgstore import Store
from tests.support.helpers import build_question_record, generate_families, read_fact_property
from tests.support.released_stores import unpack_fixture

SIGNAL_KEYS = [
    "graph: support",
    "graph: support against other objects",
    "graph: support against other subjects",
    "graph: support against forgeries",
    "graph: vectors, from the subject",
    "graph: best rule that names the subject",
    "graph: facts of the subject with the relation",
    "graph: facts of the subject",
    "graph: vectors, from the object",
    "graph: best rule that names the object",
    "graph: facts of the object with the relation",
    "graph: facts of the object",
    "graph: best path rule",
]
FEATURE_KEYS = [
    "LLMs that agree",
    "a number far from the median",
    "a relation that the schema lacks",
    "a type that the schema does not allow",
    "an end is the name of a type",
    "answers in a reply",
    "both ends are in the passage",
    "confidence",
    "distinct answers",
    "facts in the replies that have it",
    "it comes late in its replies",
    "it is the commonest answer",
    "marginal",
    "marginal by f",
    "marginal by m",
    "marginal by n",
    "marginal of roughly equal numbers",
    "marginal of the commonest answer",
    "marginal of the exact value",
    "marginals in the replies that have it",
    "one end contains the other",
    "other facts between its ends",
    "other facts with its object",
    "other facts with its subject",
    "prompts that agree",
    "replies with no answer",
    "sources that agree",
    "the object is a list",
    "the object is in lower case",
    "the object is in the passage",
    "the relation is in the prompt",
    "the source likes",
    "the subject comes late in the passage",
    "the subject is in lower case",
    "the subject is in the passage",
    "words in the object",
    "words in the passage",
    "words of the object in the passage",
    "words of the relation in the passage",
    "words of the subject in the passage",
]
MODEL_PART_NAMES = [
    "ranker.centre",
    "ranker.scale",
    "compounds",
    "paths.head",
    "paths.body",
    "paths.hits",
    "paths.tries",
    "paths.given_relation",
    "paths.per_walk",
    "constants.question_key",
    "constants.question_size",
    "constants.first_rule",
    "constants.body",
    "constants.hits",
    "constants.tries_given",
    "statistics.known_score",
    "statistics.typical_answer",
    "statistics.first_companion",
    "statistics.companion",
    "statistics.given_companion",
    "networks.first",
    "networks.first_bias",
    "networks.relation_bias",
    "networks.second",
    "networks.second_bias",
    "networks.last",
    "networks.linear",
    "networks.relation_linear",
    "networks.bias",
    "curve.knots",
    "curve.coefficients",
    "curve.coverage",
    "curve.tested",
    "training.triples",
    "training.weights",
    "training.draws",
    "validation.triples",
    "validation.weights",
    "validation.draws",
    "test.triples",
    "test.weights",
    "test.draws",
    "types.keys",
    "types.tries",
    "types.first",
    "types.second",
    "types.data",
    "types.indices",
    "types.indptr",
    "types.plain",
]
PASSAGE = "In Ely, Ann Lee likes Bob and tea."
SAMPLED_OBJECTS = ["Bob", "tea", "Ely", "Eve", "milk", "rain"]


def read_backup(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def create_backup(store, path):
    store.backup(path)
    return read_backup(path)


def read_rows(backup, member):
    return [json.loads(line) for line in backup[f"{member}.jsonl"].splitlines()]


def read_sources(backup):
    return {row["name"]: row for row in read_rows(backup, "sources")}


def read_calibrator(backup):
    return json.loads(json.loads(backup["manifest.json"])["calibrator"])


def write_backup(path, backup, calibrator):
    members = {name: content for name, content in backup.items() if name != "manifest.json"}
    manifest = json.loads(backup["manifest.json"]) | {
        "checksums": {name: zlib.crc32(content) for name, content in members.items()},
        "calibrator": json.dumps(calibrator),
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def generate_reply(_prompt):
    return json.dumps({"triples": [["Ann Lee", "likes", name] for name in SAMPLED_OBJECTS]})


def add_evidence(store):
    facts = generate_families(8)
    types = [(name, name.rstrip("0123456789.")) for name, _, _ in facts]
    store.add(facts, source="families", types=types, titles=[("town0", "Ely")])
    pairs = list(product(range(8), range(6)))
    likes = [(f"mother{family}", "likes", f"town{town}", 0.2 + town / 10) for family, town in pairs]
    store.add(likes, source="likes")
    replies = [
        build_question_record(
            f"town{index}", "area", "10", "10.2", f"{index + 11}, 90", "none", model=model
        )
        for index in range(7)
        for model in ("m", "n")
    ]
    store.replay(replies, source="replies")
    store.sample({"note": PASSAGE}, model={"f": generate_reply}, n=2)
    verdicts = [
        (f"mother{family}", "likes", f"town{town}", (family + town) % 3 > 0)
        for family, town in pairs
    ]
    verdicts += [("Ann Lee", "likes", name, name in PASSAGE) for name in SAMPLED_OBJECTS]
    store.label(verdicts, source="verdicts")
    answers = [
        {"subject": f"town{index}", "relation": "area", "objects": [["10"]]} for index in range(7)
    ]
    store.label(answers, source="answers")
    store.merge("town5", "town6", source="merge")
    store.schema({"relations": {"lives in": {"single_valued": True}}})
    store.audit(top=2, minutes=0.01)


@pytest.fixture(scope="module")
def backups(tmp_path_factory):
    """Return backups of one store: with a curve, and then with a context model and a ranker."""
    directory = tmp_path_factory.mktemp("stored_keys")
    with Store(directory / "store") as store:
        add_evidence(store)
        store.calibrate(method="platt")
        with_curve = create_backup(store, directory / "curve.kgstore")
        store.calibrate(method="context")
        store.train(dim=4, epochs=1, minutes=0.01)
        store.rules(ban="spouse(X, Y) <- spouse(Y, X)")
        store.rules(add="father(X) <- spouse(X, A), mother(A), not likes(X, _)")
        return with_curve, create_backup(store, directory / "context.kgstore")


@pytest.fixture
def backup(backups):
    return backups[1]


def test_backup_member_names(backup):
    vectors = [f"models/1/vectors/{name}.npy" for name in ("entities", "relations", "reciprocals")]
    parts = [f"models/1/parts/{name}.npy" for name in [*MODEL_PART_NAMES, "sources"]]
    tables = ["sources", "cards", "samples", "verdicts", "predicted", "models"]
    table_files = [f"{table}.jsonl" for table in tables]
    assert set(backup) == {"manifest.json", *vectors, *parts, *table_files}


def test_backup_row_keys(backup):
    members = ("sources", "cards", "samples", "verdicts", "models")
    keys = {member: " ".join(read_rows(backup, member)[0]) for member in members}
    keys["manifest"] = " ".join(json.loads(backup["manifest.json"]))
    assert keys == {
        "sources": "id name kind origin records digest uncertain state content",
        "cards": "source key names facts about mentions",
        "samples": (
            "source id llm settings reply finish_reason outcome triples entity_types prompt text "
            "passage subject relation"
        ),
        "verdicts": "source id subject relation object verdict objects chance",
        "models": "id version name active revision embedding dim details entities relations",
        "manifest": "kgstore_backup checksums version graph_format revision calibrator",
    }


def test_restore_then_backup_preserves_released_rows_and_arrays(embedded_store, tmp_path):
    unpack_fixture("release-0.3.0", tmp_path / "released")
    expected = read_backup(tmp_path / "released" / "backup.kgstore")
    embedded_store.restore(tmp_path / "released" / "backup.kgstore")
    actual = create_backup(embedded_store, tmp_path / "copy.kgstore")
    assert set(actual) == set(expected)
    assert expected["predicted.jsonl"]
    assert sorted(actual["predicted.jsonl"].splitlines()) == sorted(
        expected["predicted.jsonl"].splitlines()
    )
    array_names = [name for name in expected if name.endswith(".npy")]
    assert len(array_names) == 53
    assert [name for name in array_names if actual[name] != expected[name]] == []


def test_train_part_dtypes_and_dimension_counts(backup):
    arrays = [
        np.load(io.BytesIO(backup[f"models/1/parts/{name}.npy"])) for name in MODEL_PART_NAMES
    ]
    signature = " ".join(f"{array.dtype.kind}{array.ndim}" for array in arrays)
    assert signature == (
        "f1 f1 u1 i1 i2 f2 f2 f2 f2 i1 i1 i1 i1 f1 i1 f1 f2 i1 i1 f1 f3 f2 f3 f3 f2 f2 f2 f3 "
        "f2 f1 f1 f0 f0 i2 f1 f1 i2 f1 f1 i2 f1 f1 i1 i1 f2 f2 f1 i1 i1 u1"
    )


def test_train_classifier_keys(backup):
    stored = json.loads(np.load(io.BytesIO(backup["models/1/parts/types.plain.npy"])).tobytes())
    value_types = [(key, type(value).__name__) for key, value in stored.items()]
    assert value_types == [
        ("closed_world", "bool"),
        ("compounds", "list"),
        ("examples", "list"),
        ("exclusive", "bool"),
        ("laws", "list"),
        ("sharpness", "float"),
        ("space", "list"),
    ]


def test_train_details_keys(backup):
    [model] = read_rows(backup, "models")
    details = model["details"]
    keys = {name: " ".join(details[name]) for name in ("summary", "recipe")}
    keys["details"] = " ".join(details)
    assert keys == {
        "summary": (
            "created entities relations facts valid_facts test_facts rules missing_rate "
            "valid_mrr warm types seconds"
        ),
        "recipe": "dim epochs rate penalty negatives batch initial_scale",
        "details": "summary settings recipe drift mirrors rules valid_from_file",
    }


def test_train_stored_hyperparameters(backup):
    [model] = read_rows(backup, "models")
    assert model["details"]["settings"] == {
        "embedding": None,
        "minutes": 0.01,
        "dim": 4,
        "epochs": 1,
        "seed": 0,
        "missing_rate": None,
        "closed_world": False,
        "shots": None,
    }
    assert model["details"]["recipe"] == pytest.approx(
        {
            "dim": 4,
            "epochs": 1,
            "rate": 0.30000000000000004,
            "penalty": 0.1,
            "negatives": 50,
            "batch": 64,
            "initial_scale": 0.001,
        }
    )


def test_source_digests(backup):
    digests = {name: row["digest"] for name, row in read_sources(backup).items()}
    del digests["audit"]  # Its floating-point scores depend on the processor.
    del digests["note"]  # It hashes the ids of its samples.
    assert digests == {
        "answers": "890d21f8173f074fb62f25393e289e16",
        "families": "de558b231160dc4b8c783b22b788abdd",
        "father(X) <- spouse(X, A), mother(A), not likes(X, B)": "6ee1880ae181fb3dccd0ad76a9d50eb2",
        "likes": "04df0a973ebc3116d71d114bd2f6a05b",
        "merge": "271f60fcd4923798c3e5176a196dd4f7",
        "replies": "5ecda9cfc43ab16974f19265f5734c56",
        "schema": "ea437792bd5cfc401174ebb8a8e21b5e",
        "spouse(X, Y) <- spouse(Y, X)": "46321e830185f240b49d28a7e878a8a8",
        "verdicts": "ca8d2ee55d9c73aafd8c60262175fd45",
    }


def test_source_content_of_merge_schema_and_rules(backup):
    sources = read_sources(backup)
    contents = {name: row["content"] for name, row in sources.items() if row["content"]}
    del contents["audit"]
    assert contents == {
        "father(X) <- spouse(X, A), mother(A), not likes(X, B)": (
            '{"added":[[[],false,null,"father",0,false],[[[["spouse",false]],false,null,"mother",'
            '0,false],[[["likes",false]],false,null,null,0,true]]]}'
        ),
        "merge": '{"keep":"town5","kind":"entity","others":["town6"]}',
        "schema": (
            '{"lives in":{"aliases":[],"description":null,"inverse":null,"object":[],'
            '"single_valued":true,"subject":[],"symmetric":false,"tolerance":null}}'
        ),
        "spouse(X, Y) <- spouse(Y, X)": (
            '{"banned":[[[["spouse",false]],true,null,null,0,false],[[[["spouse",true]],true,'
            "null,null,0,false]]]}"
        ),
    }


def test_source_content_of_audit(backup):
    content = json.loads(read_sources(backup)["audit"]["content"])
    assert {key: type(value) for key, value in content.items()} == {
        "evidence": str,
        "suspects": list,
    }


@pytest.mark.server
def test_source_content_of_attach(servers, driver, tmp_path):
    driver.execute_query("CREATE (:Pinned {id: 'Ann'})-[:KNOWS]->(:Pinned {id: 'Bob'})")
    try:
        with servers.open() as store:
            store.attach(driver, preset="generic", labels=["Pinned"], key="id", source="graph")
            source = read_sources(create_backup(store, tmp_path / "backup.kgstore"))["graph"]
    finally:
        driver.execute_query("MATCH (n:Pinned) DETACH DELETE n")
    content = json.loads(source["content"])
    assert list(content) == ["address", "database", "namesakes", "shape"]
    assert " ".join(content["shape"]) == (
        "confidence keys labels plumbing preset relation tenant tenant_key title weight"
    )


def test_evidence_records(backup):
    source_names = {row["id"]: name for name, row in read_sources(backup).items()}
    records = {
        (source_names[row["source"]], row["key"]): {
            part: row[part] for part in ("names", "facts", "about", "mentions") if row[part]
        }
        for row in read_rows(backup, "cards")
    }
    keys = [
        ("families", "entity:town0"),
        ("families", "entity:ely"),
        ("families", "entity:child0.0"),
        ("likes", "entity:mother0"),
        ("merge", "entity:town6"),
        ("replies", "entity:town0"),
        ("answers", "entity:town0"),
    ]
    actual = [{part: json.loads(text) for part, text in records[key].items()} for key in keys]
    assert actual == [
        {"names": {"declared": {"town0": {"titles": ["Ely"]}}}},
        {"names": {"titled": ["town0"]}},
        {
            "names": {"declared": {"child0.0": {"types": ["child"]}}},
            "facts": {
                "child0.0": {
                    "child of": {"father0": None, "mother0": None},
                    "lives in": {"town0": None},
                }
            },
        },
        {
            "names": {"declared": {"mother0": {}}},
            "facts": {
                "mother0": {
                    "likes": {
                        "town0": 0.2,
                        "town1": 0.30000000000000004,
                        "town2": 0.4,
                        "town3": 0.5,
                        "town4": 0.6000000000000001,
                        "town5": 0.7,
                    }
                }
            },
        },
        {"names": {"pinned": ["town6"]}},
        {
            "names": {"spellings": {"town0": 6}},
            "about": {"prompts": ["73606774c8bbf4b1b8349b5cf2e8c852"]},
            "mentions": {"prompts": ["73606774c8bbf4b1b8349b5cf2e8c852"]},
        },
        {
            "about": {"verdicts": ["44491273483a7f377493fcf4ecf2715d"]},
            "mentions": {"verdicts": ["44491273483a7f377493fcf4ecf2715d"]},
        },
    ]


def test_prompt_and_verdict_ids(backup):
    prompt_ids = {row["subject"]: row["prompt"] for row in read_rows(backup, "samples")}
    verdict_ids = {
        (row["subject"], row["object"]): row["id"] for row in read_rows(backup, "verdicts")
    }
    assert prompt_ids["town0"] == "73606774c8bbf4b1b8349b5cf2e8c852"
    assert verdict_ids["Ann Lee", "Bob"] == "31faf71cba66c8a5263b005ac40114fb"
    assert verdict_ids["town0", None] == "44491273483a7f377493fcf4ecf2715d"


def test_sample_settings(backup):
    settings = {row["settings"] for row in read_rows(backup, "samples") if row["llm"] == "f"}
    assert settings == {
        '{"asked": {"temperature": 1.0, "max_tokens": 4096, "structured": true}, "server": null}'
    }


def test_sample_settings_of_unnamed_function(embedded_store, tmp_path):
    embedded_store.sample({"note": PASSAGE}, model=generate_reply, n=1)
    [sample] = read_rows(create_backup(embedded_store, tmp_path / "backup.kgstore"), "samples")
    assert list(json.loads(sample["settings"])["function"]) == ["digest", "is_exact", "python"]


def test_calibrate_curve_keys(backups):
    calibrator = read_calibrator(backups[0])
    score_calibrator = calibrator["curves"]["marginal"]
    objects = [
        calibrator,
        calibrator["fit"],
        calibrator["curves"],
        score_calibrator,
        score_calibrator["curve"],
    ]
    keys = [" ".join(stored) for stored in objects]
    assert keys == [
        "curves fit revision",
        "closed_world extend method sources",
        "confidence marginal",
        "audited context covers curve verdicts",
        "knots method values",
    ]


def test_calibrate_context_feature_keys(backup):
    models = [
        score_calibrator["context"]
        for score_calibrator in read_calibrator(backup)["curves"].values()
    ]
    assert [list(model) for model in models] == [["by_relation", "centres", "knots", "weights"]] * 2
    feature_keys = sorted({key for model in models for key in model["centres"]})
    assert feature_keys == FEATURE_KEYS
    assert ["level" in model["weights"] for model in models] == [True, True]


def replace_audit_scores(backup):
    """Return the backup with fixed scores, which do not depend on the processor."""
    audit_id = read_sources(backup)["audit"]["id"]
    scores = [0.7, *(index / 10 for index in range(len(SIGNAL_KEYS)))]
    rows = read_rows(backup, "cards")
    for row in rows:
        if row["source"] == audit_id and row["facts"]:
            facts = json.loads(row["facts"])
            for by_relation in facts.values():
                for by_object in by_relation.values():
                    by_object.update(dict.fromkeys(by_object, scores))
            row["facts"] = json.dumps(facts)
    return backup | {"cards.jsonl": "".join(json.dumps(row) + "\n" for row in rows).encode()}


def test_p_true_from_stored_calibrator_uses_every_feature_key(backup, embedded_store, tmp_path):
    keys = [*FEATURE_KEYS, "plausibility", *SIGNAL_KEYS]
    model = {
        "centres": dict.fromkeys(keys, 0.123),
        "knots": {"graph: best path rule": [0.25]},
        "weights": {key: (index + 1) / 1000 for index, key in enumerate(keys)}
        | {"level": -0.5, "graph: best path rule|0.25": 0.2},
        "by_relation": {"area": {"level": 0.3, "object|10": 0.4}},
    }
    curve = {"method": "platt", "values": [0, 1], "knots": []}
    score_calibrator = {
        "verdicts": 1000,
        "curve": curve,
        "context": None,
        "audited": model,
        "covers": None,
    }
    calibrator = {
        "curves": {"marginal": score_calibrator, "confidence": score_calibrator},
        "revision": 1,
    }
    write_backup(tmp_path / "fixed.kgstore", replace_audit_scores(backup), calibrator)
    embedded_store.restore(tmp_path / "fixed.kgstore")
    p_true = read_fact_property(embedded_store, "p_true")
    triples = [("town0", "area", "10"), ("Ann Lee", "likes", "Bob"), ("mother0", "likes", "town1")]
    actual = [p_true[triple] for triple in triples]
    assert actual == pytest.approx(
        [0.6152107004026759, 0.5930722022596462, 0.4305822857764814], abs=1e-9
    )
