"""A classifier as named arrays, for storing."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgstore.arrays import decode_json_array, encode_json_array
from kgstore.learning.classification.classifier import Classifier
from kgstore.learning.classification.features import FeatureSpace
from kgstore.learning.classification.network import TypeNetwork
from kgstore.learning.rules.syntax import CountedRule


def to_artifacts(classifier: Classifier) -> dict[str, NDArray[Any]]:
    """Return the classifier's arrays by artifact name; `plain` holds its other fields as JSON."""
    json_fields = {
        "closed_world": classifier.closed_world,
        "compounds": classifier.conjunctive_rules,
        "examples": classifier.examples,
        "exclusive": classifier.exclusive,
        "laws": classifier.recursive_rules,
        "sharpness": classifier.inverse_temperature,
        "space": classifier.feature_space,
    }
    return {
        "keys": classifier.feature_keys,
        "tries": classifier.tries,
        "first": classifier.network.input_weights,
        "second": classifier.network.output_weights,
        "data": classifier.hits.data,
        "indices": classifier.hits.indices,
        "indptr": classifier.hits.indptr,
        "plain": encode_json_array(json_fields),
    }


def from_artifacts(artifacts: Mapping[str, NDArray[Any]]) -> Classifier:
    """Rebuild a classifier from the result of `to_artifacts`."""
    json_fields = decode_json_array(artifacts["plain"])
    feature_space = FeatureSpace(*json_fields["space"])
    shape = len(artifacts["keys"]), len(feature_space.types)
    return Classifier(
        feature_space=feature_space,
        feature_keys=artifacts["keys"],
        tries=artifacts["tries"],
        hits=csr_array((artifacts["data"], artifacts["indices"], artifacts["indptr"]), shape),
        network=TypeNetwork(artifacts["first"], artifacts["second"]),
        inverse_temperature=json_fields["sharpness"],
        exclusive=json_fields["exclusive"],
        closed_world=json_fields["closed_world"],
        recursive_rules=[*map(CountedRule.from_json, json_fields["laws"])],
        conjunctive_rules=[*map(CountedRule.from_json, json_fields["compounds"])],
        examples=json_fields["examples"],
    )
