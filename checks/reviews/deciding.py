"""Decisions reach the ledger, and cost what the page says. The sandbox's bill is the judge."""

import shutil

from playwright.sync_api import Route
from playwright.sync_api import expect as soon

from sdk import expect

from .desk import (
    EXAMPLES,
    FORMAT,
    THREE,
    Desk,
    as_file,
    both_ways,
    expect_loaded,
    numbered,
    served,
)


@both_ways
def a_rejected_row_gets_a_new_take_and_the_old_one_is_picked(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    first_takes = desk.column("take_id")
    page = desk.open()
    desk.press("a", "r")
    soon(page.locator("#price")).to_have_text("Rejecting asks for 1 new take, about $0.40")
    page.keyboard.type("A crux: too dark")
    desk.press("Enter", "Escape")
    desk.expect_states("Approved", "Rejected", "Not reviewed")
    soon(page.locator("#cost")).to_have_text("Asked for: 1 new take, about $0.40")
    desk.commit()
    expect("the verdicts", desk.column("verdict"), ["approved", "rejected", None])
    expect("the reasons", desk.column("reason"), [None, "A crux: too dark", None])
    expect("the renders paid for", desk.pay(), 1)

    desk.catch_up()
    soon(page.locator("#spent")).to_have_text("$1.60")
    soon(page.locator("#cost")).to_be_empty()
    soon(page.locator("#save")).to_be_hidden()
    desk.show("Has a new take 1")
    desk.expect_ids("B")
    desk.cards.first.locator("img").click()
    expect_loaded(page.locator(".take img"), 2)
    soon(page.locator(".take").first).to_contain_text("A crux: too dark")
    soon(page.locator(".take").last).to_have_attribute("aria-current", "true")
    desk.press("ArrowUp", "a", "z")
    soon(page.locator("#news")).to_have_text("Undone: Approved B")
    soon(page.locator("#heading .state")).to_have_text("New take")
    soon(page.locator("#cost")).to_be_empty()
    desk.press("a")
    desk.commit()
    expect("the takes shown", desk.column("take_id"), first_takes)
    expect("the verdicts", desk.column("verdict"), ["approved", "approved", None])
    expect("the renders paid for", desk.pay(), 0)


@both_ways
def earlier_rejections_are_not_paid_for_again(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    desk.open()
    desk.choose(0, "Reject")
    desk.choose(1, "Reject")
    desk.commit()
    expect("the renders paid for", desk.pay(), 2)
    second_takes = desk.column("take_id")[:2]
    desk.choose(2, "Reject")
    desk.commit()
    expect("the renders paid for, with no reload", desk.pay(), 1)
    expect("the takes that nobody has seen", desk.column("take_id")[:2], second_takes)


@both_ways
def an_approval_never_covers_an_edit_that_was_not_seen(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    page = desk.open()
    desk.stop_news()
    desk.campaign([("A", "Mug, now $5"), *THREE[1:]])
    desk.choose(0, "Approve")
    desk.commit()
    expect("the statuses", desk.column("status"), ["changed", "done", "done"])
    expect("the renders paid for", desk.pay(), 1)
    takes = desk.column("take_id")
    # A file has the first approval in it again.
    desk.choose(1, "Approve")
    desk.commit()
    expect("the takes shown", desk.column("take_id"), takes)

    desk.campaign([("A", "Mug, now $5"), ("B", "Lamp, now $9"), ("C", "Jug, now $7")])
    desk.call("export out/gallery.html")
    page.reload()
    desk.show("Changed 2")
    page.get_by_role("button", name="Keep all these").click()
    page.get_by_role("button", name="Keep 2 rows").click()
    desk.expect_states("Approved", "Approved")
    desk.commit()
    expect("the takes shown", desk.column("take_id"), takes)
    expect("the renders paid for", desk.pay(), 0)


@served
def a_decision_names_the_take_on_the_screen(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    desk.open()
    desk.stop_news()
    desk.call("redo A")
    desk.pay()
    desk.choose(0, "Reject")
    soon(desk.page.locator("#trouble")).to_contain_text("asked for another take meanwhile")
    desk.expect_states("New take", "Not reviewed", "Not reviewed")
    expect("the renders paid for", desk.pay(), 0)


@both_ways
def two_tabs_keep_each_others_decisions(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    desk.open()
    newer = desk.another_tab()
    newer.locator(".card").nth(1).get_by_role("button", name="Reject").click()
    desk.choose(0, "Approve")
    states = ["Approved", "Rejected", "Not reviewed"]
    soon(newer.locator(".card .state")).to_have_text(states)
    desk.expect_states(*states)
    desk.page.reload()
    desk.expect_states(*states)
    desk.commit()
    expect("the verdicts", desk.column("verdict"), ["approved", "rejected", None])


@served
def undo_leaves_another_reviewers_decision(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    page = desk.open()
    desk.choose(0, "Reject")
    desk.commit()
    other = desk.another_tab()
    other.keyboard.press("a")
    desk.expect_states("Approved", "Not reviewed", "Not reviewed")
    desk.press("z")
    soon(page.locator("#news")).to_contain_text("Not undone: `A`: someone approved")
    expect("the verdicts", desk.column("verdict"), ["approved", None, None])


@both_ways
def a_decision_is_taken_back_after_it_reached_the_ledger(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    page = desk.open()
    desk.press("x", "x")
    desk.commit()
    expect("the statuses", desk.column("status"), ["again", "again", "done"])
    page.get_by_role("button", name="Undo").click()
    desk.expect_states("Rejected", "Not reviewed", "Not reviewed")
    desk.press("ArrowLeft", "u")
    desk.expect_states(*["Not reviewed"] * 3)
    desk.commit()
    expect("the verdicts", desk.column("verdict"), [None] * 3)
    expect("the renders paid for", desk.pay(), 0)


@served
def nothing_is_shown_as_saved_before_it_is(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    page = desk.open()
    held: list[Route] = []

    def hold_decisions(route: Route) -> None:
        if "decide" in (route.request.post_data or ""):
            held.append(route)
        else:
            route.fallback()

    page.route("**/api", hold_decisions)
    desk.press("a")
    desk.expect_states("Saving…", "Not reviewed", "Not reviewed")
    while not held:
        page.wait_for_timeout(10)
    held.pop().abort()
    soon(page.get_by_role("alert")).to_contain_text("1 decision was not saved")
    expect("the verdicts", desk.column("verdict"), [None] * 3)
    page.unroute("**/api")
    page.get_by_role("button", name="Try again").click()
    desk.expect_states("Approved", "Not reviewed", "Not reviewed")

    desk.server.kill()
    desk.server.wait()
    desk.choose(1, "Reject")
    desk.expect_states("Approved", "Not saved", "Not reviewed")
    soon(page.get_by_role("alert")).to_have_text(
        "1 decision was not saved: The review server does not answer."
    )
    expect("the verdicts", desk.column("verdict"), ["approved", None, None])


@served
def a_run_goes_on_while_its_renders_are_judged(desk: Desk) -> None:
    desk.campaign(THREE, FORMAT + "chunks.size = 1\n")
    page = desk.open()
    desk.expect_states(*["Not rendered"] * 3)
    desk.press("Enter")
    # The run cannot end, as one of its renders never does.
    desk.sandbox("switches", stall_matching="Jug")
    run = desk.spawn("run --yes")
    desk.expect_states("Not reviewed", "Not reviewed", "Rendering")
    expect_loaded(page.locator(".take img"), 1)
    page.locator("#choices").get_by_role("button", name="Approve").click()
    desk.commit()
    expect("the verdicts", desk.column("verdict"), ["approved", None, None])
    expect("the run's exit status", run.poll(), None)

    desk.campaign([("0", "Rug"), *THREE], FORMAT + "chunks.size = 1\n")
    desk.expect_ids("A", "B", "C", "0")
    soon(page.locator("#total-all")).to_have_text("4")
    desk.expect_opened("Lamp")

    (desk.folder / "renderonce.toml").write_text("name =")
    soon(page.get_by_role("alert")).to_contain_text("renderonce.toml")
    desk.campaign(THREE)
    desk.expect_ids("A", "B", "C")
    soon(page.locator("#trouble")).to_be_hidden()


@both_ways
def changed_rows_are_kept_and_failed_ones_retried(desk: Desk) -> None:
    desk.campaign([("A", "Mug"), ("B", "A short lamp in oak"), ("C", "Jug")])
    desk.sandbox("switches", fail_matching="Mug")
    desk.pay(status=5)
    desk.sandbox("switches", fail_matching=None)
    desk.campaign([("0", "Rug"), ("A", "Mug"), ("B", "A very tall lamp in oak"), ("C", "Jug")])
    desk.call("export out/gallery.html")
    page = desk.open()
    desk.expect_ids("B", "C", "A", "0")
    desk.expect_states("Changed", "Not reviewed", "Failed", "Not rendered")
    soon(desk.cards.last.get_by_role("button")).to_have_count(0)
    soon(desk.cards.nth(2).locator(".error")).not_to_be_empty()
    desk.choose(2, "Retry")

    desk.cards.first.locator("img").click()
    expect_loaded(page.locator(".take img"), 1)
    soon(page.locator("#details del")).to_have_text("short")
    soon(page.locator("#details ins")).to_have_text("very tall")
    page.locator("#choices").get_by_role("button", name="Keep").click()
    desk.commit()
    expect("the statuses", desk.column("status"), ["new", "again", "done", "done"])
    expect("the renders paid for", desk.pay(), 2)


@both_ways
def rows_that_share_a_render_share_its_verdict_and_its_price(desk: Desk) -> None:
    desk.campaign([("A", "Mug"), ("B", "Mug"), ("C", "Jug")])
    desk.pay()
    page = desk.open()
    soon(desk.cards.first).to_contain_text("Shares its render with B")
    desk.choose(1, "Reject")
    desk.expect_states("Rejected", "Rejected", "Not reviewed")
    soon(page.locator("#cost")).to_contain_text("1 new take, about $0.40")
    desk.commit()
    expect("the renders paid for", desk.pay(), 1)


@both_ways
def a_decision_on_hundreds_is_asked_about_and_can_be_undone(desk: Desk) -> None:
    desk.campaign(numbered(300), FORMAT + "results.download = false\n")
    desk.pay()
    page = desk.open()
    desk.choose(0, "Approve")
    page.get_by_role("button", name="Reject the rest").click()
    soon(page.locator("#consequence")).to_contain_text("299 new takes, about $119.60")
    # Cancel has the focus.
    desk.press("Enter")
    soon(page.locator("#ask")).to_be_hidden()
    expect("the renders planned", desk.call("plan")["renders"], 0)

    page.get_by_role("button", name="Reject the rest").click()
    page.get_by_role("button", name="Reject 299 rows").click()
    soon(page.locator("#cost")).to_contain_text("299 new takes")
    page.get_by_role("button", name="Undo").click()
    soon(page.locator("#total-unreviewed")).to_have_text("299")

    page.get_by_role("searchbox").fill("P002")
    soon(page.locator("#shown")).to_contain_text("of 100 rows")
    page.get_by_role("button", name="Approve the rest").click()
    page.get_by_role("button", name="Approve 100 rows").click()
    soon(page.locator("#total-approved")).to_have_text("101")
    desk.commit()
    verdicts = ["approved", *[None] * 199, *["approved"] * 100]
    expect("the verdicts", desk.column("verdict"), verdicts)
    expect("the renders paid for", desk.pay(), 0)


@both_ways
def the_named_ledger_of_a_campaign_elsewhere_gets_the_decisions(desk: Desk) -> None:
    place = "it's 50% $(touch ran) \x1b #1"
    desk.campaign(THREE, place=place)
    desk.flags = "-c '{}' --ledger team.sqlite".format(place.replace("'", "'\\''"))
    desk.pay()
    desk.open(f"{place}/out/gallery.html")
    expect_loaded(desk.cards.locator("img"), 3)
    desk.choose(0, "Reject")
    desk.commit()
    expect("the renders paid for", desk.pay(), 1)
    expect("the files that a path made", list(desk.folder.rglob("ran")), [])


@as_file
def a_file_says_when_it_was_written_and_when_the_browser_keeps_nothing(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    page = desk.open()
    age = page.locator("#written time").evaluate("time => Date.now() - new Date(time.dateTime)")
    expect(f"whether {age} ms is a likely age", 0 <= age < 3_600_000, True)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    desk.choose(0, "Approve")
    soon(page.get_by_role("alert")).to_contain_text("Save them before you close the page")


@both_ways
def only_an_approved_photo_becomes_a_video(desk: Desk) -> None:
    shutil.copytree(
        EXAMPLES / "photos-then-videos",
        desk.folder,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("out", ".renderonce"),
    )
    desk.flags = "-c photos --sandbox"
    desk.call("run")
    page = desk.open("photos/out/sandbox/gallery.html")
    soon(page.locator("#sandbox")).to_be_visible()
    desk.press("a", "x")
    desk.commit()

    desk.flags = "-c videos --sandbox"
    expect("the videos paid for", desk.call("run")["sandbox_bill"]["uploads"], 1)
    expect("the statuses", desk.column("status")[:3], ["done", "waiting", "waiting"])
    page = desk.open("videos/out/sandbox/gallery.html")
    soon(desk.cards.nth(1).locator(".state")).to_have_text("Waiting")
    desk.press("Enter")
    expect_loaded(page.locator(".source img"), 1)
    soon(page.locator(".take video")).to_have_count(1)
