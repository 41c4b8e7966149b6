"""The web page, used as a person would."""

import re
from pathlib import Path

import pytest
from conftest import LONG, MARKUP, TOKEN, serving, serving_records
from playwright.sync_api import Locator, Page, expect


def open_job(page: Page, site: str, job: str) -> Locator:
    """Gives the job's first section, which holds its results or records."""
    page.goto(f"{site}/#/{job}")
    expect(page.get_by_role("heading", level=1)).to_have_text(job)
    return page.locator("section").first


def tile(within: Locator | Page, name: str) -> Locator:
    return within.locator(f".tile:has(dt:text-is('{name}')) dd")


def wait_for_refresh(page: Page) -> None:
    # The second request is sent only after the first has been drawn.
    for _ in range(2):
        with page.expect_request("**/api/jobs"):
            page.clock.run_for(3000)


def job_names(page: Page, site: str) -> list[str]:
    return [job["name"] for job in page.request.get(f"{site}/api/jobs").json()]


def test_the_overview_has_a_card_for_each_job(page: Page, site: str) -> None:
    page.goto(site)
    names = job_names(page, site)
    expect(page.locator(".card h2")).to_have_text(names)
    expect(page.locator(".card .good")).to_have_text(["done"] * len(names))
    expect(page.locator(".card:has(.empty) h2")).to_have_text(["silent"])


def test_results_over_time_have_their_error_bands(page: Page, site: str) -> None:
    results = open_job(page, site, "users")
    expect(results.locator(".target")).to_have_count(10)
    expect(results.locator(".line")).to_have_count(2)
    # Only the group of 400 users is estimated. That of 200 is exact.
    expect(results.locator(".band")).to_have_count(1)
    last = next(it for it in reversed(page.request.get(f"{site}/api/jobs/users/recent").json()) if it["events"] == 400)
    text = "{estimate}{lower} to {upper}, 95% sure".format(**last["result"])
    expect(tile(results, "distinct")).to_have_text([text, "200"])
    results.get_by_label("Group").select_option(label="plain")
    expect(results.locator(".band")).to_have_count(0)
    results.locator(".target").first.click()
    expect(results.locator(".when")).to_have_text("2026-01-01 10:00:00 to 10:01:00 UTC")


def test_top_keys_are_bars_in_proportion(page: Page, site: str) -> None:
    results = open_job(page, site, "pages")
    expect(results.locator(".bars .key")).to_have_text([MARKUP, "/page/0", "/page/2", "/page/4"])
    widths = [bar.bounding_box()["width"] for bar in results.locator(".bar").all()]
    assert widths[0] == pytest.approx(3 * widths[1], rel=0.01)


def test_distributions_and_centres_are_plotted(page: Page, site: str) -> None:
    points = open_job(page, site, "sizes").locator(".result circle")
    expect(points).to_have_text([re.compile(f"^p{rank}: ") for rank in (0, 50, 90, 100)])
    buckets = open_job(page, site, "even").locator(".bucket")
    expect(buckets).to_have_text([f"{start} to {start + 100}: 1,000" for start in range(0, 600, 100)])
    expect(open_job(page, site, "deep").locator(".bucket")).to_have_count(8)
    centres = open_job(page, site, "centres").locator(".centres circle")
    expect(centres).to_have_count(3)
    # The points lie along a rising diagonal.
    places = sorted((box["x"], box["y"]) for box in (centre.bounding_box() for centre in centres.all()))
    assert places[0][1] > places[1][1] > places[2][1]


def test_the_tree_is_drawn_and_the_rules_are_a_table(page: Page, site: str) -> None:
    tree = open_job(page, site, "kinds").get_by_role("region", name="The tree")
    expect(tree.locator(".node").first).to_have_text("x")
    expect(tree.locator(".edge").first).to_have_text(re.compile(r"^≤ [5-8]\d"))
    expect(tree.locator(".leaf").first).to_contain_text("low")
    expect(tree.locator(".leaf").last).to_contain_text(MARKUP)
    rules = open_job(page, site, "baskets").get_by_role("region", name="Rules")
    expect(rules.locator("td")).to_have_text([MARKUP, "tea", "0.5", "1", "1"])


def test_long_integers_keep_their_digits(page: Page, site: str) -> None:
    expect(open_job(page, site, "passed").locator("td").last).to_have_text(str(LONG))
    expect(open_job(page, site, "totals").locator(".bars .number").first).to_have_text(f"{LONG:,}")


def test_a_reject_is_shown_with_its_reason(page: Page, site: str) -> None:
    open_job(page, site, "users")
    cells = page.get_by_role("region", name="Rejects").locator("td")
    expect(cells).to_have_text(["malformed", re.compile("."), re.compile("6001"), MARKUP])
    expect(tile(page, "rejected")).to_have_text("1")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_on_every_view_markup_stays_text_and_all_fits_the_width(page: Page, site: str, width: int, scheme: str) -> None:
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    for job in ["", *job_names(page, site)]:
        page.goto(f"{site}/#/{job}")
        expect(page.get_by_role("heading", level=1)).to_have_text(job or "Overview")
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("img, b")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, job
        assert not re.search(r"NaN|undefined|Infinity|\[object", page.content()), job


def test_a_question_is_answered_or_its_fault_is_named(page: Page, site: str) -> None:
    open_job(page, site, "pages")
    asking = page.locator("section:has(form)")
    asking.get_by_label("Key").fill(MARKUP)
    asking.get_by_label("From").fill("2026-01-01 10:05")
    asking.get_by_role("button", name="Ask").click()
    expect(asking.locator(".bars li")).to_have_text([f"{MARKUP}1,500"])
    asking.get_by_label("Step").fill("soon")
    asking.get_by_role("button", name="Ask").click()
    expect(asking.get_by_role("alert")).to_contain_text("soon")
    expect(asking.locator(".bars")).to_have_count(0)


def test_the_keyboard_is_enough_and_a_refresh_leaves_it_alone(page: Page, site: str) -> None:
    def tab_to(target: Locator) -> None:
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("it => it === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    page.clock.install()
    page.goto(site)
    expect(page.locator(".card")).not_to_have_count(0)
    tab_to(page.get_by_role("navigation").get_by_role("link", name="sizes"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="sizes")).to_be_focused()
    tab_to(page.get_by_role("slider"))
    page.keyboard.press("ArrowLeft")
    wait_for_refresh(page)
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".when")).to_contain_text("10:07:00 to 10:08:00")
    tab_to(page.get_by_label("Quantiles", exact=True))
    page.keyboard.type("0.")
    wait_for_refresh(page)
    page.keyboard.type("25\n")
    expect(tile(page, "p25")).to_be_visible()
    expect(page.get_by_label("Quantiles", exact=True)).to_be_focused()


def test_the_token_is_asked_for_and_kept_out_of_the_address(page: Page, tmp_path: Path) -> None:
    with serving_records(tmp_path, WEIRSTAT_HTTP__TOKEN=TOKEN) as site:
        addresses = []
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(site)
        expect(page.get_by_label("Token")).to_be_focused()
        page.keyboard.type("wröng ✓\n")
        expect(page.get_by_role("alert")).to_have_text("That token was refused.")
        expect(page.locator(".card")).to_have_count(0)
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Overview")).to_be_focused()
        page.reload()
        expect(page.locator(".card").first).to_be_visible()
        assert not any(TOKEN in address for address in addresses)


def test_the_demo_fills_in_by_itself_and_its_end_is_noticed(page: Page, tmp_path: Path) -> None:
    with serving(tmp_path, "demo") as site:
        page.goto(site)
        link = page.get_by_role("main").get_by_role("link", name="visitors")
        link.focus()
        expect(page.locator(".card", has_text="top-pages").locator(".bar").first).to_be_visible()
        expect(link).to_be_focused()
    expect(page.get_by_role("alert").first).to_contain_text("does not answer")
    expect(link).to_be_focused()
