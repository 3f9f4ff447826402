"""The check that every experiment's results.csv must pass."""

KINDS = "publication: ", "peer: ", "people: ", "our second calculation"


def sourced(report):
    """An experiment's results by quantity. Each reference, and nothing else, must have a source."""
    results = report.tables["results"].set_index("quantity")
    has_reference = results["reference"].notna()
    assert results["source"][has_reference].str.startswith(KINDS).all()
    assert (results["source"][~has_reference] == "").all()
    return results
