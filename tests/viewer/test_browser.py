"""The viewer in headless Chromium, served and from files.

These are steps of two tests, so that parallel workers do not each start a browser.
"""

import os
import shlex
import shutil
import subprocess

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait
from starlette.responses import HTMLResponse
from support import open_workspace

from brain import Memory
from brain.viewer.server import create_app
from brain.web.http_server import serve_in_background

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage"),
    *("--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--no-proxy-server", "--window-size=1100,800"),
)
FOCUSED = "return [document.activeElement.id, document.activeElement.textContent]"
GRAPH = "document.getElementById('canvas')._cyreg.cy"
EDGE_STYLES = f"return {GRAPH}.edges().map(edge => edge.style('line-style'))"
POST_EVERY_WAY = """
const [url, body, done] = arguments;
const headers = { "content-type": "application/json" };
const options = { method: "POST", body, credentials: "include", headers };
Promise.allSettled(["cors", "no-cors"].map((mode) => fetch(url, { ...options, mode }))).then(() => done());
"""


@pytest.fixture
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        (pytest.fail if os.environ.get("REQUIRE_CHROMIUM") else pytest.skip)(
            "needs chromium and chromedriver"
        )
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it.
    # Given the driver's path, Selenium neither downloads nor reports anything.
    with webdriver.Chrome(options, Service(driver)) as chrome:
        yield chrome


def wait_for(browser, selector):
    return WebDriverWait(browser, 20, 0.02).until(lambda _: browser.find_element("css selector", selector))


def wait_for_paint(browser):
    """Chromium drops input that comes before a page's first frame."""
    browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")


def visit(browser, url):
    browser.get(url)
    wait_for_paint(browser)


def send_keys(browser, *keys):
    wait_for_paint(browser)
    ActionChains(browser).send_keys(*keys).perform()


def follow(browser, text, within="main"):
    wait_for(browser, within).find_element("partial link text", text).click()


def claim_with(browser, text):
    return browser.find_element("xpath", f"//span[contains(@class, 'claim')][contains(., '{text}')]")


def from_the_index_to_a_citation(browser):
    follow(browser, "Pages", "nav")
    follow(browser, "Nadia", ".cards")
    closed = claim_with(browser, "I work at Fernhill")
    assert closed.text.startswith("superseded")
    assert (
        closed.find_element("tag name", "s").value_of_css_property("text-decoration-line") == "line-through"
    )
    assert "Miso" in wait_for(browser, "#backlinks").text
    closed.find_element("class name", "cite").click()
    assert wait_for(browser, "#t2 mark.chosen").text == "I work at Fernhill."
    assert len(browser.find_elements("css selector", "mark.chosen")) == 1


def a_script_in_a_transcript_is_text(browser):
    assert "<script>document.title = 'ran'</script><img" in wait_for(browser, "#t2").text
    assert browser.title.endswith("Brain")
    assert not browser.find_elements("css selector", "main script, main img")


def from_a_page_to_a_proof(browser):
    browser.back()
    claim_with(browser, "has left Fernhill").find_element("class name", "why").click()
    assert "former_employer(P, Org) :-" in wait_for(browser, ".proof").text
    assert wait_for(browser, ".proof .proof blockquote").text == "I work at Fernhill."


def search_by_keyboard(browser):
    send_keys(browser, "/", "vaccination", Keys.ENTER)
    assert wait_for(browser, "#results mark").text == "vaccination"
    send_keys(browser, Keys.DOWN)
    assert browser.switch_to.active_element == wait_for(browser, "#results a")
    wait_for(browser, "#results a[href$='#t1']").send_keys(Keys.ENTER)
    assert "every May" in wait_for(browser, ".turn:target").text
    assert wait_for(browser, ".turn:target mark.found").text == "vaccination"


def walk_the_graph(browser):
    follow(browser, "Graph", "nav")
    assert wait_for(browser, "#centre a").text == "Nadia"
    assert set(browser.execute_script(EDGE_STYLES)) == {"solid", "dashed"}
    wait_for(browser, "#evidence").send_keys(Keys.SPACE)
    assert set(browser.execute_script(EDGE_STYLES)) == {"solid"}
    assert '<b>Odd</b> "page"' in wait_for(browser, "ul.context").text
    wait_for(browser, "ul.context").find_element("link text", "Miso").send_keys(Keys.ENTER)
    # Read in one step, since the list that holds the focused link is about to be replaced.
    WebDriverWait(browser, 20, 0.02).until(lambda _: browser.execute_script(FOCUSED) == ["centre", "Miso"])
    assert "The vet" in wait_for(browser, "ul.evidence").text
    send_keys(browser, Keys.TAB, Keys.ENTER)
    assert wait_for(browser, "article h1").text == "Miso"


def the_graph_is_as_it_was_left(browser):
    browser.back()
    assert wait_for(browser, "#centre a").text == "Miso"
    assert set(browser.execute_script(EDGE_STYLES)) == {"solid"}
    browser.execute_script(f"{GRAPH}.zoom(2)")
    wait_for(browser, "ul.context").find_element("link text", "Nadia").click()
    WebDriverWait(browser, 20, 0.02).until(lambda _: browser.execute_script(FOCUSED) == ["centre", "Nadia"])
    browser.back()
    WebDriverWait(browser, 20, 0.02).until(lambda _: browser.execute_script(FOCUSED) == ["centre", "Miso"])
    browser.refresh()
    assert browser.execute_script(f"return {GRAPH}.zoom()") == 2
    assert not wait_for(browser, "#evidence").is_selected()


def a_hit_inside_a_fold_is_opened(browser):
    send_keys(browser, "/", "rounding", Keys.ENTER)
    hit = wait_for(browser, "#results a[href$='#t6']")
    assert "Bash · 2026-03-02" in hit.find_element("xpath", "..").text
    hit.send_keys(Keys.ENTER)
    WebDriverWait(browser, 20, 0.02).until(lambda _: wait_for(browser, "#t6 mark.found").is_displayed())
    assert not wait_for(browser, "#t4").is_displayed()
    wait_for(browser, ".step summary").send_keys(Keys.ENTER)
    assert wait_for(browser, "#t4").is_displayed()


def only_the_retracted_sentence_is_struck(browser):
    send_keys(browser, "/", "penicillin", Keys.ENTER)
    hit = wait_for(browser, "#results a[href$='#t1']").find_element("xpath", "..")
    assert [struck.text for struck in hit.find_elements("tag name", "s")] == ["I live in Leeds."]
    assert "retracted words" in hit.text
    assert hit.find_element("class name", "excerpt").value_of_css_property("text-decoration-line") == "none"


def results_come_in_pages(browser):
    send_keys(browser, "/", "kiln", Keys.ENTER)
    wait_for(browser, "a[rel=next]").click()
    WebDriverWait(browser, 20, 0.02).until(
        lambda _: len(browser.find_elements("css selector", "#results li")) == 5
    )
    assert wait_for(browser, "#count").text.startswith("55 results")


def the_policy_stops_a_script_that_got_in(browser):
    assert browser.get_log("browser") == []
    browser.execute_script("document.body.append(element('script', {}, 'document.title = `ran`'))")
    assert browser.title.endswith("Brain")
    assert "Content Security Policy" in browser.get_log("browser")[0]["message"]


def test_a_visit(browser, viewed, exported, worked_export):
    with (
        Memory.open(viewed) as memory,
        serve_in_background(create_app(open_workspace(memory), "secret")) as url,
    ):
        for start in (f"{url}/?token=secret", (exported / "index.html").as_uri()):
            visit(browser, start)
            assert "secret" not in browser.current_url + browser.execute_script("return document.cookie")
            from_the_index_to_a_citation(browser)
            a_script_in_a_transcript_is_text(browser)
            from_a_page_to_a_proof(browser)
            search_by_keyboard(browser)
            walk_the_graph(browser)
            the_graph_is_as_it_was_left(browser)
            the_policy_stops_a_script_that_got_in(browser)
    # The live search is tested without a browser.
    visit(browser, (worked_export / "index.html").as_uri())
    a_hit_inside_a_fold_is_opened(browser)
    only_the_retracted_sentence_is_struck(browser)
    results_come_in_pages(browser)


def press(browser, *keys):
    send_keys(browser, *keys)
    wait_for(browser, "main:not([aria-busy=true])")


def focus(browser, element):
    browser.execute_script("arguments[0].focus()", element)


def texts(memory):
    return {claim.text for claim in memory.claims() if claim.status == "current"}


def keep_by_keyboard_and_undo_that_commit(browser, memory):
    first, second, *_ = (item.id for item in memory.inbox().items)
    head = memory.log()[0].commit
    press(browser, Keys.DOWN)
    ActionChains(browser).key_down(Keys.ALT).send_keys("k").key_up(Keys.ALT).perform()
    press(browser, "k")
    assert memory.log()[1].commit == head and first not in [item.id for item in memory.inbox().items]
    assert browser.switch_to.active_element.get_attribute("data-id") == second
    memory.remember("Ines throws pots.", subject="Ines")
    press(browser, "u")
    assert memory.inbox().items[0].id == browser.switch_to.active_element.get_attribute("data-id") == first
    assert "Ines throws pots." in texts(memory)


def a_double_click_keeps_one(browser, memory):
    waiting = memory.inbox().waiting
    ActionChains(browser).double_click(wait_for(browser, ".item [data-action=keep]")).perform()
    wait_for(browser, "main[aria-busy=false]")
    assert memory.inbox().waiting == waiting - 1


def a_drop_shows_first_what_would_fall(browser, memory):
    follow(browser, "Pages", "nav")
    follow(browser, "Nadia", ".cards")
    focus(browser, claim_with(browser, "works at Northwind").find_element("class name", "fix"))
    press(browser, "d")
    assert "Would fall with it:\nNadia has left Fernhill." in wait_for(browser, "#decide-effects").text
    assert "Nadia works at Northwind." in texts(memory)
    press(browser, "a mistake", Keys.ENTER)
    assert "a mistake" in claim_with(browser, "works at Northwind").text
    assert not {"Nadia works at Northwind.", "Nadia has left Fernhill."} & texts(memory)
    wait_for(browser, "#undo").click()
    wait_for(browser, "main[aria-busy=false]")
    assert {"Nadia works at Northwind.", "Nadia has left Fernhill."} <= texts(memory)


def refusals_keep_what_was_typed(browser, memory):
    button = claim_with(browser, "lives in Porto").find_element("class name", "fix")
    claim_id = button.get_attribute("data-id")
    button.click()
    memory.reword(claim_id, "Nadia lives in old Porto.")
    press(browser, " See [[nowhere]]", Keys.ENTER)
    assert "has changed since" in wait_for(browser, "#decide-error").text
    assert wait_for(browser, "#decide-subject").text == "Nadia lives in old Porto."
    press(browser, Keys.ENTER)
    assert "The gate refused" in wait_for(browser, "#decide-error").text
    press(browser, Keys.BACKSPACE * 11, "the map.", Keys.ENTER)
    assert "Nadia lives in Porto. See the map." in texts(memory)
    assert browser.switch_to.active_element.get_attribute("data-id") == claim_id


def another_port_cannot_write(browser, memory, home):
    head = memory.log()[0].commit
    body = f'{{"action": "keep", "all": true, "through": "{head}"}}'
    form = f'<form method="post" action="{home}decide"><button>Go</button></form>'
    with serve_in_background(HTMLResponse(form)) as other:
        visit(browser, other)
        browser.execute_async_script(POST_EVERY_WAY, f"{home}decide", body)
        wait_for(browser, "button").click()
        assert "another origin" in wait_for(browser, "pre").text
    assert memory.log()[0].commit == head


def an_export_gives_the_command(browser, exported):
    visit(browser, (exported / "inbox.html").as_uri())
    button = wait_for(browser, ".actions [data-action=reword]")
    claim_id = button.get_attribute("id").removeprefix("reword-")
    button.click()
    text = '-It\'s $(not) `run` \\ ‘here’; "ever"!'
    wait_for(browser, "[name=wording]").clear()
    wait_for(browser, "[name=wording]").send_keys(text)
    command = wait_for(browser, "[name=command]").get_attribute("value")
    words = ["brain", "inbox", "reword", claim_id, "--", text]
    assert shlex.split(command) == words
    for shell in filter(shutil.which, ("sh", "bash", "zsh", "fish")):
        printed = subprocess.check_output([shell, "-c", f"printf '%s\\n' {command}"], encoding="utf-8")
        assert printed.splitlines() == words, shell
    visit(browser, f"{(exported / 'search.html').as_uri()}?q=Porto")
    wait_for(browser, "#results .fix").click()
    assert wait_for(browser, "[name=command]").get_attribute("value").endswith("'Nadia lives in Porto.'")


def test_a_review(browser, viewed, exported, tmp_path):
    with (
        Memory.open(shutil.copytree(viewed, tmp_path / "memory")) as memory,
        serve_in_background(create_app(open_workspace(memory), "secret", writable=True)) as url,
    ):
        visit(browser, f"{url}/?token=secret")
        home = browser.current_url
        keep_by_keyboard_and_undo_that_commit(browser, memory)
        a_double_click_keeps_one(browser, memory)
        a_drop_shows_first_what_would_fall(browser, memory)
        refusals_keep_what_was_typed(browser, memory)
        another_port_cannot_write(browser, memory, home)
    an_export_gives_the_command(browser, exported)
