"""The reviewer compares: prompts in a matrix, a take with an older one, pictures of one take."""

import json
import zipfile

from playwright.sync_api import expect as soon

from sdk import expect

from .desk import FORMAT, PHOTO, THREE, Desk, as_file, both_ways, expect_loaded

STYLE = "A studio shot in soft daylight from the left, shallow focus, on"
PROMPTS = [f"{STYLE} a marble top", f"{STYLE} an oak table"]
MODEL = 'target.model = "gpt-image-2"\nitem.prompt = "{{ title }}"\n'
MATRIX = f"""target.model = "gpt-image-2"
matrix = {{ prompt = {json.dumps(PROMPTS)}, ratio = ["1:1", "16:9", "9:16"] }}
item.prompt = "{{{{ title }}}}. {{{{ matrix.prompt }}}}"
item.aspect_ratio = "{{{{ matrix.ratio }}}}"
"""
CORNERS = """parts => parts.map(part => part.getBoundingClientRect())
    .map(box => [Math.round(box.left), Math.round(box.top)])"""


@both_ways
def prompts_are_compared_in_a_table_and_scored(desk: Desk) -> None:
    desk.campaign(THREE[:2], MATRIX)
    desk.pay()
    page = desk.open(viewport={"width": 1440, "height": 900})
    cards = page.locator(".product").first.locator(".card")
    soon(cards.locator("h3").first).to_contain_text("prompt 1: …a marble top")
    soon(cards.locator("h3").last).to_contain_text("prompt 2: …an oak table")
    desk.press("Enter")
    expect_loaded(page.locator("#table img"), 6)
    for parts in [cards, page.locator("#table figure")]:
        lefts, tops = zip(*parts.evaluate_all(CORNERS), strict=True)
        expect("the columns", lefts[:3], lefts[3:])
        expect("the lines", [len(set(tops[:3])), len(set(tops))], [1, 2])
    desk.press(*"aaaxxa")
    desk.expect_opened("Lamp")
    desk.press("c")
    soon(page.locator("#stage figure")).to_have_count(1)
    desk.press("Escape")

    page.get_by_text("Scores of").click()
    scores = page.locator("#score-lines td:first-of-type")
    soon(scores).to_have_text(["100%", "33%", "50%", "50%", "100%"])
    page.get_by_role("combobox", name="prompt").select_option(PROMPTS[1])
    soon(scores).to_have_text(["33%", "0%", "0%", "100%"])
    for name in ["All 6", "Not reviewed 3", "Approved 1", "Rejected 2"]:
        soon(page.get_by_role("radio", name=name, exact=True)).to_be_visible()


@both_ways
def each_take_shows_what_it_was_made_from(desk: Desk) -> None:
    again = "again.prompt = \"{{ title }}. Put right: {{ reasons | join('; ') }}\"\n"
    desk.campaign([("A", "Mug")], MODEL + again)
    desk.pay()
    desk.campaign([("A", "Red mug")], MODEL + again)
    desk.pay()
    desk.call("reject A --reason Dark")
    desk.pay()
    page = desk.open()
    desk.press("Enter")
    for key, prompt in [("1", "Mug"), ("2", "Red mug"), ("3", "Red mug. Put right: Dark")]:
        desk.press(key)
        soon(page.locator("#details dl").first.locator("dd").last).to_have_text(prompt)


@both_ways
def one_of_several_pictures_is_picked(desk: Desk) -> None:
    desk.campaign(THREE[:2], MODEL + "item.n = 3\n")
    desk.pay()
    files = desk.column("files")
    page = desk.open()
    desk.press("Enter")
    expect_loaded(page.locator(".take img"), 3)
    page.get_by_role("button", name="Use only picture 2").click()
    desk.expect_opened("Lamp")
    desk.press("Escape")
    soon(desk.cards.locator(".more")).to_have_text(["Picture 2 of 3", "+2 more"])
    desk.commit()
    desk.call("publish")
    published = sorted(path.name[0] for path in (desk.folder / "out/published").glob("*.png"))
    expect(f"what is published of {files}", published, ["A", "B", "B", "B"])


@both_ways
def flagged_takes_have_a_filter_and_are_approved_one_by_one(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.sandbox("switches", blank_matching="Lamp")
    desk.pay()
    page = desk.open()
    page.get_by_role("button", name="Approve the rest").click()
    page.get_by_role("button", name="Approve 2 rows").click()
    desk.expect_states("Approved", "Flagged", "Approved")
    desk.show("Flagged 1")
    desk.expect_ids("B")
    soon(desk.cards).to_contain_text("all of one colour")
    desk.choose(0, "Approve")
    desk.commit()
    expect("the verdicts", desk.column("verdict"), ["approved"] * 3)


@as_file
def a_zip_has_all_that_its_page_shows(desk: Desk) -> None:
    host = desk.photo_host()
    (desk.folder / "logo.png").write_bytes(PHOTO.read_bytes())
    item = (
        f'item.input.image_url = "{host.url}/{{{{ sku }}}}.png"\n'
        "item.input.logo = \"{{ 'logo.png' | upload }}\"\n"
    )
    desk.campaign(THREE, FORMAT + item)
    desk.pay()
    desk.call("export review.zip")
    with zipfile.ZipFile(desk.folder / "review.zip") as archive:
        archive.extractall(desk.folder / "mailed")
    desk.shell("mv out/media out/hidden; mv logo.png hidden.png")
    host.requests.clear()
    page = desk.open("mailed/review.html")
    expect_loaded(desk.cards.locator("img"), 3)
    desk.press("Enter")
    expect_loaded(page.locator(".source img"), 2)
    expect("the host's requests", host.requests, [])
    desk.shell("mv out/hidden out/media; mv hidden.png logo.png")
    desk.press("x")
    desk.commit()
    expect("the renders paid for", desk.pay(), 1)
