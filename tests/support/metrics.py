"""Read a gateway's `/metrics`."""

from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, page):
        families = text_string_to_metric_families(page.decode())
        self.samples = [sample for family in families for sample in family.samples]

    def total(self, name, **labels):
        return sum(
            sample.value
            for sample in self.samples
            if sample.name == f"vouchgate_{name}" and labels.items() <= sample.labels.items()
        )


async def scrape(gateway, headers=None):
    result = await gateway.send("GET", "/metrics", headers=headers)
    assert result.status == 200, result.raw
    return Scrape(result.raw)
