"""The reviewer finds rows, moves among them, and keeps her place."""

from playwright.sync_api import Page
from playwright.sync_api import expect as soon

from sdk import expect

from .desk import FORMAT, PAGE_SIZE, Desk, as_file, both_ways, numbered

STYLE = "Soft daylight from the left, a linen cloth, shallow focus. " * 6
PROMPT = f'target.model = "gpt-image-2"\nitem.prompt = "{STYLE}{{{{ %s }}}}"\n'
NO_DOWNLOADS = "results.download = false\n"

# The server and the page in a file each have a search of their own, and must agree.
SEARCHES = {
    "chef’s": ["K-1", "K-2"],
    "CHEF'S": ["K-1", "K-2"],
    "160 x 230": ["R-1"],
    "160x230": ["R-1"],
    "brulee creme": ["D-1"],
    "strasse": ["160"],
    "heron": ["R-1"],
    "teal": ["K-2", "D-1"],
    "r-1 K-2": ["K-2", "R-1"],
    "K-1, D-1;230": ["K-1", "D-1", "230"],
    "K-1 K-2 K-404": ["K-1", "K-2"],
    "blurred": ["230"],
    "zebra": [],
}


@both_ways
def a_search_finds_what_the_reviewer_means(desk: Desk) -> None:
    rows = [
        ("K-1", "Chef's knife", "a shelf", "steel"),
        ("K-2", "Chef’s apron", "a shelf", "teal"),
        ("R-1", "Rug 160 × 230", "a heron", "red"),
        ("D-1", "Crème brûlée dish", "a shelf", "teal"),
        ("160", "Straße print", "a shelf", "red"),
        ("230", "Vase", "a shelf", "red"),
    ]
    item = f'item.input.prompt = "{STYLE}{{{{ scene }}}}"\n'
    item += 'item.input.look.colors = ["{{ color }}"]\n'
    desk.campaign(rows, FORMAT + item, "sku title scene color")
    desk.pay()
    desk.call("reject 230 --reason Blurred")
    desk.call("export out/gallery.html")
    page = desk.open()
    order = page.locator("#grid .id").all_text_contents()
    for search, ids in SEARCHES.items():
        page.get_by_role("searchbox").fill(search)
        desk.expect_ids(*(id for id in order if id in ids))
        page.get_by_role("searchbox").fill("")
        desk.expect_ids(*order)


@both_ways
def a_card_has_its_products_name_whatever_its_prompt_starts_with(desk: Desk) -> None:
    rows = [("A", "Mug"), ("B", "Lamp")]
    for column, titles in [("name", ["Mug", "Lamp"]), ("zz", ["…Mug", "…Lamp"])]:
        desk.campaign(rows, PROMPT % column, f"sku {column}")
        desk.pay()
        desk.open()
        soon(desk.cards.locator("h3")).to_have_text(titles)


@both_ways
def combinations_stand_together_and_each_name_is_a_filter(desk: Desk) -> None:
    matrix = (
        'matrix = { ratio = ["1:1", "9:16"], lang = ["en", "de"] }\n'
        'item.input.ratio = "{{ matrix.ratio }}"\nitem.input.lang = "{{ matrix.lang }}"\n'
    )
    desk.campaign([("A", "Mug"), ("A-2", "Jug"), ("B", "Lamp")], FORMAT + matrix)
    desk.pay("--only A --only B")
    page = desk.open()
    soon(page.locator(".product h2")).to_have_text(["Mug A", "Lamp B", "Jug A-2"])
    soon(page.locator(".product").first.locator(".card")).to_have_count(4)
    page.get_by_role("combobox", name="ratio").select_option("9:16")
    soon(desk.cards).to_have_count(6)
    page.get_by_role("combobox", name="lang").select_option("de")
    soon(desk.cards.locator("h3")).to_have_text(["lang de · ratio 9:16"] * 3)
    page.reload()
    soon(desk.cards).to_have_count(3)
    desk.choose(0, "Approve")
    desk.choose(1, "Reject")
    for name, id in [("Approved 1", "A"), ("Rejected 1", "B")]:
        desk.show(name)
        desk.expect_ids(id)
    desk.show("Not reviewed 0")
    soon(page.locator("#shown")).to_have_text("No row matches")
    desk.commit()
    decided = dict(zip(desk.column("id"), desk.column("verdict"), strict=True))
    wanted = {"A@lang=de,ratio=9:16": "approved", "B@lang=de,ratio=9:16": "rejected"}
    expect("the verdicts", {id: it for id, it in decided.items() if it}, wanted)


def expect_scroll(page: Page, pixels: int) -> None:
    soon(page.locator("html")).to_have_js_property("scrollTop", pixels)


@both_ways
def back_a_reload_and_a_search_keep_her_place(desk: Desk) -> None:
    desk.campaign(numbered(150), FORMAT + NO_DOWNLOADS)
    desk.pay()
    page = desk.open()
    page.get_by_role("button", name="Next", exact=True).click()
    soon(page.locator("#shown")).to_have_text("61–120 of 150 rows")
    desk.cards.nth(40).locator("h3").click()
    desk.expect_opened("Product 100")
    scroll = page.evaluate("scrollY")
    expect("whether the page is scrolled", scroll > 1000, True)
    page.reload()
    desk.expect_opened("Product 100")
    page.go_back()
    soon(page.locator("#viewer")).to_be_hidden()
    soon(desk.cards.nth(40)).to_be_focused()
    expect_scroll(page, scroll)

    desk.press("/")
    page.keyboard.type("p000")
    soon(page.locator("#shown")).to_have_text("1–60 of 100 rows")
    soon(desk.cards.first).to_be_in_viewport(ratio=1)
    desk.press(*["Backspace"] * 4)
    soon(page.locator("#shown")).to_have_text("61–120 of 150 rows")
    expect_scroll(page, scroll)
    page.reload()
    soon(desk.cards.nth(40)).to_have_attribute("aria-current", "true")
    expect_scroll(page, scroll)


@both_ways
def arrows_move_in_the_grid_and_one_tab_leaves_it(desk: Desk) -> None:
    desk.campaign(numbered(PAGE_SIZE + 2), FORMAT + NO_DOWNLOADS)
    desk.pay()
    page = desk.open()
    tops = desk.cards.evaluate_all("cards => cards.map(card => card.offsetTop)")
    across = tops.count(tops[0])
    for key, place in [("Right", 1), ("Down", 1 + across), ("Left", across), ("Up", 0)]:
        desk.press(f"Arrow{key}")
        soon(desk.cards.nth(place)).to_be_focused()
    desk.press("Tab")
    soon(page.get_by_role("spinbutton")).to_be_focused()

    desk.cards.last.focus()
    desk.press("a")
    desk.expect_ids("P00060", "P00061")
    soon(desk.cards.first).to_be_focused()
    desk.press("Enter", "ArrowRight")
    desk.expect_opened("Product 61")
    desk.press("Escape")
    soon(desk.cards.last).to_be_focused()
    desk.press("/", "7", "Enter")
    soon(desk.cards.first).to_contain_text("P00007")
    soon(desk.cards.first).to_be_focused()


@as_file
def a_hundred_thousand_rows_need_few_elements(desk: Desk) -> None:
    desk.campaign(numbered(100_000))
    desk.call("export page.html")
    page = desk.open("page.html")
    page.get_by_role("spinbutton").fill("9999")
    desk.press("Enter")
    soon(desk.cards.last).to_contain_text("P99999")
    elements = page.locator("*").count()
    expect(f"whether {elements} elements are under 2,000", elements < 2_000, True)
    page.get_by_role("searchbox").fill("p77777")
    desk.expect_ids("P77777")
