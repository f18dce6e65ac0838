import pytest

from acl.gles.unroll import unroll


def words(text):
    return " ".join(text.split())


def test_nested_loops_are_written_out_with_bounds_from_macros():
    macros = "#define SIDE 7\n#define HALF (SIDE / 2)\n#define STEP 2\n"
    loops = """before;
    UNROLL for (int i = 0; i < HALF; i += STEP) { if (i > 0) { a(); }
        UNROLL for (int j = 1; j < SIDE - 5; j++) b(i, j); }
    after;"""
    body = "{ if (i > 0) { a(); } { const int j = 1; b(i, j); } }"
    expected = f"before; {{ const int i = 0; {body} }} {{ const int i = 2; {body} }} after;"
    assert words(unroll(macros + loops)) == words(macros + expected)


@pytest.mark.parametrize("bound", ["1000", "AN_ARGUMENT", "min(2, 3)"])
def test_a_long_or_unknown_loop_stays_rolled(bound):
    loop = f"for (int i = 0; i < {bound}; i++) a(i);"
    assert unroll("UNROLL " + loop) == loop
