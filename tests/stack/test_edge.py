from forge.stack.load.edge import Edge


def series(edge):
    lines = edge.answer("GET", "/metrics", b"").body.decode().splitlines()
    return {name: float(value) for name, value in (it.split() for it in lines if it[0] != "#")}


def test_errors_exist_at_zero_and_buckets_are_cumulative():
    edge = Edge(["api"])
    assert series(edge)['edge_journeys_total{result="error",service="api"}'] == 0
    edge.count("api", [[0, 0.25, None], [0, 0.3, "wrong"], [0, 60, "no answer"]])
    found = series(edge)
    assert found['edge_journeys_total{result="ok",service="api"}'] == 1
    assert found['edge_journeys_total{result="error",service="api"}'] == 2
    bucket = 'edge_journey_seconds_bucket{{le="{}",service="api"}}'.format
    assert [found[bucket(le)] for le in (0.15, 0.25, 0.35, 10.0, "+Inf")] == [0, 1, 2, 2, 3]
    assert found['edge_journey_seconds_sum{service="api"}'] == 60.55
