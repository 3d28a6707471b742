from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.bezier import BezierSegment

from rootward.views.layout import WIDTH, lay_out
from rootward.views.routes import BOX_HEIGHT, arrowhead

NODES = st.integers(0, 24)
GRAPHS = st.lists(
    st.tuples(NODES, NODES).filter(lambda it: it[0] != it[1]), min_size=1, max_size=70, unique=True
)


@given(GRAPHS, st.integers(1, 24))
def test_boxes_stay_apart_and_lines_pass_between_them(edges, letters):
    layout = lay_out(["M" * letters] * 25, edges, 30)
    boxes = layout.boxes
    centres, half = np.column_stack([boxes.x, boxes.y]), np.array([boxes.width, BOX_HEIGHT]) / 2
    assert (centres >= half).all()
    assert (centres + half <= [WIDTH, layout.height]).all()
    assert all((np.abs(a - b) > 2 * half).any() for a, b in combinations(centres, 2))
    for (source, target), curve in zip(edges, layout.routes, strict=True):
        pieces = (BezierSegment(curve[at : at + 4]) for at in range(0, len(curve) - 1, 3))
        points = np.vstack([piece(np.linspace(0, 1, 20)) for piece in pieces])
        assert not (np.abs(points[:, None] - centres) < half - 0.01).all(axis=2).any()
        assert (points >= 0).all()
        assert (points <= [WIDTH, layout.height]).all()
        for point, node in ((curve[0], source), (arrowhead(curve, 1)[1], target)):
            assert (np.abs(point - centres[node]) <= half + 0.01).all()


def test_causes_stand_left_and_the_weakest_link_of_a_loop_runs_back():
    x = lay_out(list("abcd"), [(2, 0), (0, 3), (3, 1), (1, 2)], 4).boxes.x
    assert list(np.argsort(x)) == [2, 0, 3, 1]
