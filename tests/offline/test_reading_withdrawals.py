"""Ways to withdraw a taste, and look-alikes that do not. All are invented."""

from datetime import UTC, date, datetime

import pytest
from dream.offline.reading import assertions, read

from brain.formats.session import Session, Turn

WEDNESDAY = datetime(2025, 6, 11, 12, tzinfo=UTC)


def withdraws(earlier, later):
    kept = read(Session("s", (Turn(1, "user", later),), started=WEDNESDAY)).observations
    (stance,) = assertions(earlier, WEDNESDAY.date()).standing
    return any(each.overturns(stance) for seen in kept for each in assertions(seen.quote, None).stances)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I really enjoy sudoku.", "Sudoku just isn't my thing anymore."),
        ("I love ramen.", "I used to have a soft spot for ramen, but not anymore."),
        ("I adore Lisbon.", "I've fallen out of love with Lisbon."),
        ("I love techno.", "I'm getting tired of techno."),
        ("I can't stand opera.", "I've come around to opera."),
        ("I don't like cilantro.", "I've warmed up to cilantro lately."),
        ("I like Coldplay.", "I'm now into Radiohead rather than Coldplay."),
        ("I enjoy chess.", "Chess used to be my favourite game, but I find it dull now."),
        ("Kurosawa is my favourite director.", "I've gone off Kurosawa."),
        ("My favourite cuisine is Thai food.", "I don't enjoy Thai food any more."),
        ("I'm really interested in astronomy.", "I'm no longer interested in astronomy."),
        ("I like podcasts.", "Podcasts have lost their appeal for me."),
        ("I enjoy cruises.", "I once loved cruises, but now I can't stand them."),
        ("I love skiing.", "While I used to enjoy skiing, it no longer excites me."),
        ("I love Miles Davis.", "I find myself not enjoying Miles Davis anymore."),
        ("I enjoy gardening.", "To be fair, I don't get much out of gardening anymore."),
        ("I prefer tea.", "My preference has changed from tea to coffee."),
        ("I like Wes Anderson.", "I used to think Wes Anderson was brilliant, but I don't anymore."),
        ("I hate jazz.", "I used to avoid jazz, but I'm really enjoying it now."),
        ("I find Stoicism fascinating.", "Stoicism doesn't interest me anymore."),
        (
            "Lately I've been gravitating towards folk music.",
            "I used to gravitate towards folk music, but now I prefer soul.",
        ),
        ("I like board games.", "I previously liked board games, but now I prefer puzzles."),
        ("I love Tolkien.", "You know how I loved Tolkien? I don't like Tolkien anymore."),
        ("I love hot climates.", "Hot climates don't appeal to me the way they used to."),
        ("I love the Beatles.", "I've been listening to the Beatles for ages, but I'm tired of them now."),
        ("I avoid spicy food.", "I've started to really enjoy spicy food."),
        ("I like Murakami.", "I've soured on Murakami."),
        ("I enjoy heavy metal quite a bit.", "Heavy metal was my thing once, but I've grown out of it."),
        ("I think Nina Simone is wonderful.", "I no longer enjoy Nina Simone."),
        ("I like Dickens.", "I'm less and less interested in Dickens."),
    ],
)
def test_a_withdrawal_is_kept_and_overturns(earlier, later):
    assert withdraws(earlier, later)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I love sushi.", "I never get tired of sushi."),
        ("I enjoy camping.", "I used to love camping, and I still do."),
        ("I love Lisbon.", "I'm tired of the traffic in Lisbon."),
        ("I love chess.", "I'm done with chess for today."),
        ("I love jazz.", "Jazz doesn't interest my wife anymore."),
        ("I love running.", "I'm tired from running."),
        ("I hate opera.", "I haven't come around to opera."),
        ("I love ramen.", "Ramen isn't on the menu anymore."),
        ("I love coffee.", "I've gone off coffee after dinner."),
        ("I love skiing.", "I used to love skiing, but I can't afford it now."),
        ("I love poetry.", "Have I lost my taste for poetry?"),
        ("I love gardening.", "I used to hate gardening, but now it's my favourite hobby."),
        ("I love baking.", "My love of baking has never faded."),
        ("I love swimming.", "I can't go swimming anymore because the pool closed."),
        ("I like trains.", "I usually like buses instead of trains when it snows."),
        ("I love guitar.", "I used to enjoy guitar a lot, but work got in the way."),
        ("I love bluegrass.", "My brother has gone off bluegrass."),
        ("I love sushi.", "I'm not tired of sushi."),
        ("I love techno.", "Maybe I'm getting tired of techno."),
        ("I like tea.", "Today I had coffee instead of tea."),
        ("I love hiking.", "I used to love hiking with my dad, but he moved away."),
        ("I love painting.", "I used to love painting, but now I love it even more."),
        ("I hate olives.", "Olives have never grown on me."),
        ("I love Paris.", "Paris isn't cheap anymore."),
        ("I love jazz.", "I'm tired of smooth jazz."),
        ("I love dogs.", "I used to have dogs, but now I have a cat."),
        ("I love anime.", "People think I've outgrown anime."),
        ("I love Rome.", "I moved from Rome to Milan."),
        ("I love yoga.", "I'll be sick of yoga by June."),
        ("I love pizza.", "I was sick of pizza after that trip, but I love it again."),
        ("I love Dickens.", "I'm done with Dickens's first novel."),
    ],
)
def test_a_look_alike_does_not(earlier, later):
    assert not withdraws(earlier, later)


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("I moved to Lisbon this weekend.", date(2025, 6, 7)),
        ("This weekend we switched from Jest to Vitest.", date(2025, 6, 7)),
    ],
)
def test_this_weekend_is_past_in_the_past_tense(text, start):
    assert assertions(text, WEDNESDAY.date()).stances[-1].when.period.start == start


def test_this_friday_goes_by_tense():
    (deed,) = assertions("I tried snowshoeing this Friday.", WEDNESDAY.date()).deeds
    assert deed.day == date(2025, 6, 6)
    assert not assertions("I booked a table for this Friday.", WEDNESDAY.date()).deeds
