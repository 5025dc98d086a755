"""Creation of sampling jobs, which count the stored replies that can be reused."""

import json
from collections.abc import Mapping, Sequence

from kgstore.evidence.source_records import USABLE_OUTCOMES, Prompt, Sample
from kgstore.llm.jobs import SamplingJob
from kgstore.llm.models import DECODING_KEYS, Decoding, LanguageModel
from kgstore.llm.prompts import RequestBuilder
from kgstore.readers.evidence_reader import EvidenceReader, EvidenceView
from kgstore.readers.names import read_titles
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import STATES_AFTER_CHANGE
from kgstore.workflows.load.sampling.cache import TargetSource
from kgstore.workflows.load.sampling.models import name_functions
from kgstore.workflows.load.sampling.settings import SamplingSettings


def create_jobs(
    graph: Graph | None,
    targets: Sequence[TargetSource],
    stored_replies: Mapping[Prompt, list[Sample]],
    models: Sequence[LanguageModel],
    settings: SamplingSettings,
) -> tuple[list[SamplingJob], list[Sample]]:
    """Return a job for each prompt and model, and the stored replies that count toward them."""
    prompts = dict.fromkeys(prompt for target in targets for prompt in target.prompts)
    view = EvidenceReader(graph).after if graph else EvidenceView(STATES_AFTER_CHANGE, [])
    request_builder = RequestBuilder(view.schema)
    subject_titles: Mapping[str, str | None] = {}
    relation_titles: Mapping[str, str | None] = {}
    if graph:
        subject_titles = read_titles(
            graph, "entity", (prompt.subject for prompt in prompts if prompt.subject)
        )
        relation_titles = read_titles(
            graph, "relation", (prompt.relation for prompt in prompts if prompt.relation)
        )
    name_functions(models, [sample for prompt in prompts for sample in stored_replies[prompt]])
    jobs, reused_samples = [], []
    for prompt in prompts:
        subject, relation = prompt.subject or "", prompt.relation or ""
        titles = subject_titles.get(subject) or subject, relation_titles.get(relation) or relation
        request = request_builder.build_request(
            prompt, titles, view.aliases.get_canonical_name("relation", relation)
        )
        for model in models:
            job = SamplingJob(prompt, request, model, settings.n, settings.until_agree)
            jobs.append(job)
            for sample in stored_replies[prompt]:
                if model.is_author_of(sample) and _is_reusable(sample, model, settings.decoding):
                    job.record_sample(sample)
                    reused_samples.append(sample)
    return jobs, reused_samples


def _is_reusable(sample: Sample, model: LanguageModel, decoding: Decoding) -> bool:
    """Return whether `sample` counts as a reply under the current settings.

    A usable reply must have the same temperature. An unusable one is requested again only if the
    decoding settings or the server have changed.
    """
    settings = json.loads(sample.settings or "")
    if sample.outcome in USABLE_OUTCOMES:
        return bool(settings["asked"]["temperature"] == decoding.temperature)
    return (settings["asked"], settings["server"]) == (DECODING_KEYS.encode(decoding), model.server)
