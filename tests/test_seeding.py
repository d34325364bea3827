import seeding
from hypothesis import given, settings
from hypothesis import strategies as st


def test_the_fixed_seeds_share_the_examples_and_a_chosen_one_repeats(monkeypatch):
    @settings(max_examples=30)
    @given(st.lists(st.integers(), min_size=3))
    def sample(numbers):
        drawn.append(numbers)

    class Item:
        obj = staticmethod(sample)

    def examples(seed):
        monkeypatch.setattr(seeding, "CHOSEN", seed)
        drawn.clear()
        item = Item()
        hook = seeding.pytest_pyfunc_call(item)
        next(hook)
        item.obj()
        hook.close()
        return list(drawn)

    drawn = []
    fixed, seventh = examples(None), examples(7)
    assert len(fixed) == len(seventh) == 30
    assert fixed[:10] != fixed[10:20] != fixed[20:] and fixed == examples(None)
    assert seventh == examples(7) != examples(8)
