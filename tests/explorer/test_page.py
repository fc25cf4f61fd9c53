"""The page in headless Chromium: `pytest -m browser`. CHROMIUM names one that is not on PATH."""

import math
import os
import shutil

import pytest

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def page(browser, server):
    page, errors, urls = browser.new_page(viewport={"width": 1360, "height": 900}), [], []
    page.set_default_timeout(90_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    page.goto(server.url)
    settle(page)
    yield page
    assert not errors and all(url.startswith(server.url) for url in urls)
    page.close()


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def click(page, *selectors):
    for selector in selectors:
        page.click(selector)
        settle(page)


def choose(page, **choices):
    for name, value in choices.items():
        if isinstance(value, str):
            page.select_option(f"[name={name}]", value)
        else:
            page.fill(f"[name={name}]", str(value))
            page.press(f"[name={name}]", "Tab")
        settle(page)


def play(page, *moves):
    click(page, *(f"#board [aria-label='Play {move}'] >> nth=0" for move in moves))


def edges(page):
    rows = page.locator("#tables table").first.locator("tr").all_inner_texts()
    names, *rows = (row.replace("−", "-").split("\t") for row in rows)
    return {int(row[0]): dict(zip(names, row, strict=True)) for row in rows}


def test_stepping_shows_the_four_phases_and_the_tree_growing(page):
    seen = []
    for _ in range(5):
        click(page, "#step")
        seen.append((page.inner_text("#phases .current"), page.locator("#tree circle").count()))
    assert seen == [("Select", 1), ("Expand", 2), ("Evaluate", 2), ("Back up", 2), ("Select", 2)]
    assert page.inner_text("#count") == "1 of 100 simulations"
    assert page.inner_text("tr.chosen td >> nth=0") == "1"


def test_running_ends_at_the_budget_with_scores_that_check_by_hand(page):
    choose(page, rule="puct", evaluator="network", budget=20, c=2)
    page.click("#run")
    page.wait_for_selector("text=20 of 20 simulations")
    settle(page)
    for edge in edges(page).values():
        n, p, q = int(edge["N"]), float(edge["P"]), float(edge["Q"].replace("–", "0"))
        assert float(edge["Score"]) == pytest.approx(q + 2 * p * math.sqrt(20) / (1 + n), abs=1e-3)
    click(page, "#tree circle >> nth=1")
    assert page.inner_text("#tables h2").startswith("After ")


def test_a_game_is_played_and_the_sign_flip_matters(page):
    play(page, 0, 4, 1)
    choose(page, budget=500)
    click(page, "#finish")
    assert page.inner_text("#variation").startswith("Principal variation: 2 ")
    click(page, "[name=flips_sign]", "#finish")
    assert page.inner_text("#board .suggested") != "2"
    click(page, "#play")
    play(page, 2)
    assert page.inner_text("#turn") == "X wins." and page.is_disabled("#step")
    click(page, "#undo")
    assert page.inner_text("#turn").startswith("X to move")


def test_muzero_shows_what_it_imagines_beside_the_truth(page):
    choose(page, game="connect_four")
    play(page, 3, 3, 4, 4, 5, 2)
    choose(page, model="learned", rule="gumbel")
    click(page, "#finish")
    assert page.input_value("[name=evaluator]") == "network"
    table = edges(page)
    assert table[6]["True reward"] == "1.00" and float(table[6]["Imagined reward"]) > 0.5
    assert table[0]["True reward"] == "0.00" and sum(int(e["N"]) for e in table.values()) == 100


def test_a_bad_setting_is_named_and_the_page_goes_on(page):
    choose(page, budget=5000)
    assert "less than or equal to 1000" in page.inner_text("#error")
    choose(page, budget=10)
    click(page, "#finish")
    assert page.is_hidden("#error") and page.inner_text("#count") == "10 of 10 simulations"
