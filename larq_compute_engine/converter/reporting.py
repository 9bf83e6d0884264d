"""Puts the check's result into words."""

from larq_compute_engine.converter.check import Agreement
from larq_compute_engine.converter.comparing import FLOAT_TOLERANCE

# Of an output's largest value. Rounding to int8 alone explains less.
_INT8_CONCERN = 0.1


def summary(agreement: Agreement) -> str:
    signs, error = agreement.int8_signs, agreement.end_to_end_error
    lines = [
        f"{'Before int8, it' if signs else 'It'} matches the source at {agreement.quantizers} "
        f"quantizers, and at the outputs within {agreement.output_error:.1e} (allowed: "
        f"{FLOAT_TOLERANCE:g}).",
        f"That forgives {agreement.forgiven} signs and rounded values, whose inputs all but tie.",
    ]
    if signs:
        changed = f" Int8 changes {signs} signs at binarizers." if signs.total else ""
        lines.append(f"Each int8 op matches its float form.{changed}")
    lines.append(f"End to end, the outputs differ by {error:.1e} of their largest value.")
    return "\n".join(lines)


def concern(agreement: Agreement) -> str:
    """Returns a warning if the outputs are far enough off to need one."""
    signs, error = agreement.int8_signs, agreement.end_to_end_error
    ties_matter = bool(agreement.forgiven.changed) and agreement.error_from_ties > FLOAT_TOLERANCE
    if error <= (_INT8_CONCERN if signs and not ties_matter else FLOAT_TOLERANCE):
        return ""
    causes = ["int8 rounds its values"] if signs else []
    if ties_matter and not agreement.worst_quantizer:
        causes.append("a few ties fall the other way, as they can between any two engines")
    elif ties_matter:
        causes.append(
            f"ties fall the other way, most often at {agreement.worst_quantizer}. If a binary "
            "layer with scaled weights feeds that directly, its sums are often exactly zero, "
            "where the source's rounding errors choose the sign; train with a batch norm there"
        )
    because = f", because {', and '.join(causes)}" if causes else ""
    return (
        f"the outputs are up to {100 * error:.3g}% off the source's{because}. "
        "Measure the accuracy of the converted model."
    )
