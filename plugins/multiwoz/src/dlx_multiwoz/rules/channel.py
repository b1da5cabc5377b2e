"""Semantic errors in the user's acts. They are dlx's addition, and not part of the benchmark."""

from dlx_agenda.toolkit import Rng, jit_function, sample_index, sample_uniform
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.goal import Distribution, GoalModel
from dlx_multiwoz.rules.items import ShortList, pack_item, unpack_item


@jit_function
def transmit_act(
    act: ShortList, observed: ShortList, model: GoalModel, error_rate: float, rng: Rng
) -> None:
    """Copy `act` to `observed`, corrupting each item with the probability `error_rate`.

    An inform gets another of its slot's values, and a request another of its domain's slots.
    """
    observed.count = act.count
    for index in range(act.count):
        intent, domain, slot, value = unpack_item(act.entries[index])
        if error_rate and sample_uniform(rng) < error_rate:
            if intent == o.INFORM:
                value = _sample_other(model, model.domains[domain].values[slot], value, rng)
            elif intent == o.REQUEST:
                slot = _sample_other(model, model.domains[domain].request_slots, slot, rng)
        observed.entries[index] = pack_item(intent, domain, slot, value)


@jit_function
def _sample_other(model: GoalModel, distribution: Distribution, outcome: int, rng: Rng) -> int:
    """Return a uniform sample of the outcomes other than `outcome`, if there are at least two."""
    if distribution.count < 2:
        return outcome
    index = sample_index(rng, distribution.count)
    if model.outcomes[distribution.start + index] == outcome:
        index = (index + 1 + sample_index(rng, distribution.count - 1)) % distribution.count
    return model.outcomes[distribution.start + index]
