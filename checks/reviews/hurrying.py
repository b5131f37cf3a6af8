"""No decision is stored that the reviewer did not make, and none is lost, however fast she is."""

import re

from playwright.sync_api import Locator, Route
from playwright.sync_api import expect as soon

from sdk import expect

from .desk import FORMAT, PHONE, THREE, Desk, both_ways, numbered, served

NO_DOWNLOADS = "results.download = false\n"


def verdicts_of(desk: Desk) -> dict[str, str]:
    pairs = zip(desk.column("id"), desk.column("verdict"), strict=True)
    return {id: verdict for id, verdict in pairs if verdict}


def middle_of(part: Locator) -> tuple[float, float]:
    box = part.bounding_box()
    assert box is not None
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@both_ways
def keys_that_follow_a_search_wait_for_its_row(desk: Desk) -> None:
    # "Product 7" is in many rows, and the id P7 is the start of others.
    desk.campaign([*numbered(90), ("P7", "Rug"), ("P6-P7", "Mat")], FORMAT + NO_DOWNLOADS)
    desk.pay()
    page = desk.open()
    named = [f"P{number:05}" for number in range(11, 88, 7)]
    for id in [*named, "P7"]:
        page.keyboard.type(f"/{id}\nx")
    page.keyboard.type("/P00003\nrA crux, dark\n")
    desk.press("Escape")
    soon(page.locator("#cost")).to_contain_text(f"{len(named) + 2} new takes")
    desk.commit()
    expect("the verdicts", verdicts_of(desk), dict.fromkeys([*named, "P7", "P00003"], "rejected"))
    expect("the reason", desk.column("reason")[3], "A crux, dark")


@served
def a_key_decides_nothing_on_a_row_that_was_neither_named_nor_seen(desk: Desk) -> None:
    desk.campaign(numbered(30), FORMAT + NO_DOWNLOADS)
    desk.pay()
    page = desk.open()
    desk.stop_news()
    held: list[Route] = []
    page.route("**/api", lambda route: held.append(route))
    page.keyboard.type("/P0002\nx")
    while not held:
        page.wait_for_timeout(10)
    page.unroute("**/api")
    soon(page.locator("#news")).to_contain_text("Nothing was decided")
    soon(desk.cards).to_have_count(10)
    expect("the verdicts", verdicts_of(desk), {})


@both_ways
def a_reason_can_be_typed_on_a_changed_or_a_failed_row(desk: Desk) -> None:
    others = numbered(5)
    desk.campaign([("A", "Mug"), ("B", "Lamp"), *others])
    desk.sandbox("switches", fail_matching="Lamp")
    desk.pay(status=5)
    desk.campaign([("A", "Red mug"), ("B", "Lamp"), *others])
    desk.call("export out/gallery.html")
    page = desk.open()
    page.keyboard.type("ra bad axis\n")
    desk.press("Escape")
    desk.cards.last.focus()
    page.keyboard.type("ragain, relax\n")
    desk.commit()
    expect("the verdicts of the others", desk.column("verdict")[2:], [None] * 5)
    expect("the statuses", desk.column("status")[1:], ["again", *["done"] * 5])
    expect("A's reason", desk.call("plan --show A")["takes"][0]["reason"], "a bad axis")


@both_ways
def a_double_click_decides_once(desk: Desk) -> None:
    desk.campaign([*THREE, ("D", "Rug")])
    desk.pay()
    page = desk.open()
    desk.cards.first.get_by_role("button", name="Reject").dblclick(delay=60)
    desk.cards.nth(1).locator("img").click()
    page.locator("#choices").get_by_role("button", name="Reject").dblclick(delay=60)
    desk.expect_opened("Jug")
    desk.commit()
    expect("the verdicts", verdicts_of(desk), {"A": "rejected", "B": "rejected"})


@both_ways
def a_double_tap_decides_once_and_a_tap_never_clears(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    page = desk.open(**PHONE)
    desk.cards.first.locator("img").tap()
    reject = page.locator("#choices").get_by_role("button", name="Reject")
    x, y = middle_of(reject)
    # Each touch carries its time, so a busy machine cannot draw the two apart.
    touch, now = page.context.new_cdp_session(page), page.evaluate("Date.now() / 1000")
    for step, kind in enumerate(["touchStart", "touchEnd"] * 2):
        points = [{"x": x, "y": y}] if kind == "touchStart" else []
        event = {"type": kind, "touchPoints": points, "timestamp": now + step * 0.06}
        touch.send("Input.dispatchTouchEvent", event)
    desk.expect_opened("Lamp")
    page.get_by_role("button", name="Previous row").tap()
    soon(reject).to_have_attribute("aria-pressed", "true")
    page.get_by_label("Reason").fill("Too dark")
    reject.tap()
    desk.commit()
    expect("the verdicts", verdicts_of(desk), {"A": "rejected"})
    expect("the reasons", desk.column("reason"), ["Too dark", None, None])


@served
def another_reviewers_rejection_is_not_overruled_unseen(desk: Desk) -> None:
    desk.campaign([*THREE, ("D", "Rug")])
    desk.pay()
    page = desk.open()
    desk.stop_news()
    other = desk.another_reviewer("Ana")
    other.keyboard.type("rToo dark\n")
    soon(other.locator("#news")).to_have_text("Rejected A")
    desk.press("a")
    soon(page.get_by_role("alert")).to_contain_text("Ana")
    page.get_by_role("button", name="OK").click()

    page.get_by_role("button", name="Approve the rest").click()
    soon(page.locator("#question")).to_have_text("Approve 3 rows?")
    other.keyboard.type("rBlurred\n")
    soon(other.locator("#news")).to_have_text("Rejected B")
    page.get_by_role("button", name="Approve 3 rows").click()
    soon(page.get_by_role("alert")).to_contain_text("on 1 row was not applied. B:")
    soon(page.locator("#news")).to_have_text("Approved 2 rows")
    expect("the verdicts", desk.column("verdict"), ["rejected"] * 2 + ["approved"] * 2)
    expect("the reasons", desk.column("reason"), ["Too dark", "Blurred", None, None])
    expect("who decided", desk.column("decided_by"), ["Ana", "Ana", None, None])


@both_ways
def a_reviewer_may_outrun_her_own_decisions(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    desk.open()
    desk.press("x", "ArrowLeft", "a", "x", "ArrowLeft", "u", "ArrowRight", "a", "z", "x")
    desk.expect_states("Approved", "Not reviewed", "Rejected")
    desk.commit()
    expect("the verdicts", desk.column("verdict"), ["approved", None, "rejected"])


@both_ways
def the_card_of_a_redone_row_shows_the_take_that_is_decided_on(desk: Desk) -> None:
    desk.campaign(THREE[:1])
    desk.pay()
    desk.call("approve A")
    desk.call("redo A")
    desk.pay()
    page = desk.open()
    desk.expect_states("New take")
    soon(desk.cards.locator("img")).to_have_attribute("src", re.compile("."))
    on_card = str(desk.cards.locator("img").get_attribute("src")).removesuffix("/small")
    desk.press("Enter")
    soon(page.locator(".take img").last).to_have_attribute("src", on_card)
    desk.press("Escape", "a")
    desk.commit()
    newest = desk.call("plan --show A")["takes"][1]["take_id"]
    expect("the take in use", desk.column("take_id"), [newest])
    expect("the renders paid for", desk.pay(), 0)


@both_ways
def nothing_off_the_screen_is_decided_on(desk: Desk) -> None:
    desk.campaign(numbered(40))
    desk.pay()
    for _ in range(5):
        desk.call("redo P00000")
        desk.pay()
    page = desk.open(viewport={"width": 1100, "height": 700})
    desk.press("Enter")
    newest = page.locator(".take").last
    soon(newest).to_have_attribute("aria-current", "true")
    soon(newest).to_be_in_viewport(ratio=0.9)
    page.locator("#stage").evaluate("stage => stage.scrollTo(0, 0)")
    desk.press("x")
    soon(page.locator("#news")).to_contain_text("off the screen")
    soon(newest).to_be_in_viewport(ratio=0.9)

    desk.press("Escape", "End")
    soon(desk.cards.last).to_be_in_viewport(ratio=1)
    desk.press("x")
    current = page.locator(".card[aria-current=true]")
    soon(current).to_be_in_viewport(ratio=0.9)
    id = str(current.locator(".id").text_content())
    desk.press("a")
    desk.commit()
    expect("the verdicts", verdicts_of(desk), {id: "approved"})


@both_ways
def rejected_rows_whose_next_take_failed_are_retried(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    desk.call("reject A B C")
    desk.sandbox("switches", fail_matching="")
    desk.pay(status=5)
    desk.sandbox("switches", fail_matching=None)
    page = desk.open()
    desk.choose(0, "Retry")
    desk.show("Failed 2")
    page.get_by_role("button", name="Retry all these").click()
    page.get_by_role("button", name="Retry 2 rows").click()
    soon(page.locator("#cost")).to_contain_text("3 new takes")
    desk.commit()
    expect("the renders paid for", desk.pay(), 3)


@both_ways
def a_retry_is_no_rejection_and_can_be_cleared(desk: Desk) -> None:
    desk.campaign(THREE[:2])
    desk.sandbox("switches", fail_matching="")
    desk.pay(status=5)
    page = desk.open()
    desk.press("x", "x")
    desk.expect_states(*["Another take asked for"] * 2)
    soon(page.get_by_role("radio", name="Rejected 0")).to_be_visible()
    desk.choose(1, "Clear")
    desk.expect_states("Another take asked for", "Failed")
    desk.commit()
    expect("the verdicts", desk.column("verdict"), [None, None])
    expect("the statuses", desk.column("status"), ["again", "failed"])


@served
def a_rejection_that_was_paid_for_is_not_undone(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    page = desk.open()
    desk.press("x")
    desk.commit()
    expect("the renders paid for", desk.pay(), 1)
    desk.press("z")
    soon(page.locator("#news")).to_contain_text("Not undone")
    expect("the first take", desk.call("plan --show A")["takes"][0]["verdict"], "rejected")


@both_ways
def a_reason_goes_with_an_approval_and_can_be_emptied(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    desk.call("reject B C --reason Blurred")
    desk.call("export out/gallery.html")
    page = desk.open()
    page.keyboard.type("rJust right")
    page.locator("#choices").get_by_role("button", name="Approve").click()
    desk.expect_opened("Lamp")
    page.get_by_label("Reason").fill("")
    desk.press("Enter", "a")
    desk.commit()
    expect("the verdicts", desk.column("verdict"), ["approved", "rejected", "approved"])
    expect("the reasons", desk.column("reason"), ["Just right", None, None])


@both_ways
def the_page_asks_once_who_decides(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    page = desk.open()
    page.get_by_label("Who is deciding?").fill("Ana <b>")
    desk.press("Enter")
    page.reload()
    soon(page.locator("#rename")).to_have_text("Deciding as Ana <b>")
    soon(page.locator("#who")).to_be_hidden()
    desk.choose(0, "Approve")
    soon(desk.cards.first).to_contain_text("Decided by Ana <b>")
    desk.commit()
    expect("who decided", desk.column("decided_by"), ["Ana <b>", None, None])
