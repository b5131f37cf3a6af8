"""What the page shows: pictures, videos, costs and users' text, on large screens and small."""

import shutil

from playwright.sync_api import Locator, Page
from playwright.sync_api import expect as soon

from sdk import expect

from .desk import FORMAT, PHONE, PHOTO, THREE, Desk, as_file, both_ways, expect_loaded, served

VIDEOS = """target = { model = "seedance-2", router = "video" }
item = { prompt = "{{ title }}", aspect_ratio = "9:16" }
"""
AWKWARD = {
    "../x": "=1+1",
    "CON": "</script><script>document.title = 'ran'</script>",
    "-x": "<!--<script>",
    "a'; touch ran; '": "<img src=x onerror=\"document.title = 'ran'\">",
    "$(touch ran) `touch ran` \"\\'!*": "{{data}} &amp; {{script}}",
    "two\nlines \x1b[201~\x9b\u202e": "\x1b[31mred",
    "__proto__": "Crème 🎁",
    "50% #1?": "<b>bold</b>",
}


@both_ways
def spending_is_what_status_says(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.sandbox("switches", costs="missing")
    desk.pay("--limit 2")
    page = desk.open()
    expect("the unknown costs", desk.call("status")["costs_unknown"], 2)
    soon(page.locator("#spent")).to_have_text("Not known yet")
    soon(page.locator("#unknown")).to_have_text("2 renders with no final cost")
    desk.choose(0, "Reject")
    soon(page.locator("#cost")).to_contain_text("1 new take, price not known yet")
    desk.choose(0, "Clear")
    desk.commit()

    desk.sandbox("switches", costs="right")
    desk.pay()
    desk.catch_up()
    soon(page.locator("#spent")).to_have_text(f"${desk.call('status')['spent_usd']}")
    soon(page.locator("#unknown")).to_be_empty()


def expect_it_to_play(desk: Desk, video: Locator) -> None:
    desk.press("Space")
    soon(video).to_have_js_property("ended", True)
    ratio = video.evaluate("video => video.videoWidth / video.videoHeight")
    expect("the ratio of the video that played", ratio, 9 / 16)


@both_ways
def videos_play_and_the_keys_work_after_a_click_on_one(desk: Desk) -> None:
    desk.campaign([*THREE, ("D", "Rug")], VIDEOS)
    desk.pay()
    page = desk.open()
    video = desk.cards.first.locator("video")
    soon(video).not_to_have_js_property("poster", "")
    expect_it_to_play(desk, video)

    def click(video: Locator, pixels_up: int) -> None:
        width, height = video.evaluate("video => [video.clientWidth, video.clientHeight]")
        video.click(position={"x": width / 2, "y": height - pixels_up})

    # On the picture, and then on the player's own slider.
    click(video, 150)
    desk.press("x")
    click(desk.cards.nth(1).locator("video"), 20)
    desk.press("ArrowRight")
    soon(desk.cards.nth(2)).to_be_focused()

    desk.press("ArrowLeft", "Enter")
    video = page.locator(".take video")
    expect_it_to_play(desk, video)
    expect("where it can seek to", video.evaluate("video => video.seekable.end(0)"), 2)
    click(video, 20)
    desk.press("ArrowRight")
    desk.expect_opened("Jug")
    click(video, 150)
    desk.press("x")
    desk.expect_opened("Rug")
    desk.commit()
    expect("the verdicts", desk.column("verdict"), ["rejected", None, "rejected", None])


@both_ways
def a_video_stops_when_the_reviewer_moves_on(desk: Desk) -> None:
    desk.campaign(THREE, VIDEOS)
    desk.pay()
    page = desk.open()
    videos = desk.cards.locator("video")
    videos.evaluate_all("videos => videos.forEach(video => { video.loop = true })")
    desk.press("Space")
    soon(videos.first).to_have_js_property("paused", False)
    desk.press("ArrowRight")
    soon(videos.first).to_have_js_property("paused", True)
    desk.press("Space")
    soon(videos.nth(1)).to_have_js_property("paused", False)
    videos.last.click(position={"x": 100, "y": 80})
    soon(videos.last).to_have_js_property("paused", False)
    soon(videos.nth(1)).to_have_js_property("paused", True)
    for legend in page.locator(".keys").all():
        soon(legend.locator("kbd")).to_contain_text(["R", "Space"])


def swipe(page: Page, y: int) -> None:
    touch = page.context.new_cdp_session(page)
    for kind, places in [("Start", [280]), ("Move", [200]), ("Move", [100]), ("End", [])]:
        points = [{"x": x, "y": y} for x in places]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})


@both_ways
def a_small_phone_has_room_for_everything(desk: Desk) -> None:
    title = "Hand-thrown stoneware mug, sage green, 350 ml"
    desk.campaign([("MUG-0001-SAGE", title), ("N", "Lamp")], VIDEOS)
    desk.pay()
    desk.call("reject MUG-0001-SAGE")
    desk.call("export out/gallery.html")
    page = desk.open(**PHONE)
    fits = """parts => parts.filter(part => part.checkVisibility()).filter(part =>
        part.scrollWidth > part.clientWidth + 1 || part.scrollHeight > part.clientHeight + 1
        || part.getBoundingClientRect().right > innerWidth).map(part => part.textContent)"""
    soon(page.locator("html")).to_have_js_property("scrollWidth", 320)
    expect("what is cut", page.locator("button, #filters label").evaluate_all(fits), [])
    desk.cards.first.locator(".picture").tap()
    desk.expect_opened(title)
    soon(page.locator("#heading .id")).to_be_in_viewport(ratio=1)
    expect("what is cut", page.locator("#front button, #heading > *").evaluate_all(fits), [])
    swipe(page, 220)
    desk.expect_opened("Lamp")


@served
def pictures_come_back_after_a_network_cut(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    page = desk.open()
    page.route("**/files/**", lambda route: route.abort())
    page.reload()
    soon(desk.cards.last).to_contain_text("It cannot be shown here")
    page.unroute("**/files/**")
    expect_loaded(desk.cards.locator("img"), 3)
    soon(page.locator("#grid")).not_to_contain_text("It cannot be shown here")


@both_ways
def a_photo_on_another_host_is_loaded_only_for_its_opened_row(desk: Desk) -> None:
    host = desk.photo_host()
    shutil.copy(PHOTO, desk.folder / "logo.png")
    item = (
        f'item.input.image_url = "{host.url}/{{{{ sku }}}}"\n'
        "item.input.logo = \"{{ 'logo.png' | upload }}\"\n"
    )
    desk.campaign(THREE, FORMAT + item)
    desk.pay()
    host.requests.clear()
    page = desk.open()
    expect_loaded(desk.cards.locator("img"), 3)
    desk.press("ArrowRight", "Enter")
    expect_loaded(page.locator(".source img"), 2)
    expect("the host's requests, and their referrers", host.requests, [("/B", None)])
    soon(page.locator("#details dt")).to_have_text(["input.image_url", "input.logo", "input.title"])
    soon(page.locator("#details dd")).to_contain_text(["/B", "logo.png", "Lamp"])


@both_ways
def a_phone_shows_the_picture_and_the_decision(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.pay()
    desk.call("redo --all")
    desk.pay()
    for width, height, verdict in [(667, 375, "Approve"), (375, 667, "Reject")]:
        screen = {"width": width, "height": height}
        page = desk.open(viewport=screen, is_mobile=True, has_touch=True)
        soon(page.locator("html")).to_have_js_property("scrollWidth", width)
        desk.cards.first.locator("img").tap()
        page.locator("#choices").get_by_role("button", name=verdict).tap()
        desk.expect_opened("Lamp")
        picture = page.locator(".take[aria-current=true] img")
        for part in [picture, *page.locator("#choices button").all()]:
            soon(part).to_be_in_viewport(ratio=1)
        for part, least, most in [(picture, 0.35, 1), (page.locator("#tray"), 0, 0.125)]:
            share = part.evaluate("part => part.offsetHeight") / height
            expect(f"whether {part} fits, at {share:.0%} of {height}", least < share < most, True)

        swipe(page, 200)
        desk.expect_opened("Jug")
    soon(page.locator("#cost")).to_contain_text("$0.40")
    soon(page.locator("#cost")).to_be_in_viewport(ratio=1)


@both_ways
def awkward_text_stays_text(desk: Desk) -> None:
    reason = "</script><img src=x onerror=\"document.title = 'ran'\"> $(touch ran)"
    desk.campaign(AWKWARD.items())
    desk.pay()
    desk.call("export team/pages/review.html")
    page = desk.open("team/pages/review.html")
    expect_loaded(desk.cards.locator("img"), len(AWKWARD))
    titles = [it.replace("\x1b", "␛").replace("&amp;", "&") for it in AWKWARD.values()]
    expect("the titles", desk.cards.locator("h3").all_text_contents(), titles)
    desk.press("Enter")
    for _ in AWKWARD:
        page.get_by_label("Reason").fill(reason)
        desk.press("Enter")
    desk.commit()
    expect("the reasons", desk.column("reason"), [reason] * len(AWKWARD))

    desk.call("export team/pages/review.html")
    page.reload()
    soon(page.locator(".take .reason")).to_have_text(reason)
    expect("the page's title", page.title(), "review · renderonce")
    expect("the files that a text made", list(desk.folder.rglob("ran")), [])


@as_file
def the_policy_stops_other_scripts(desk: Desk) -> None:
    desk.campaign(THREE)
    desk.call("export page.html")
    path = desk.folder / "page.html"
    added = b"<script>window.ran = true</script></body>"
    path.write_bytes(path.read_bytes().replace(b"</body>", added))
    page = desk.open("page.html")
    expect("what the added script set", page.evaluate("window.ran"), None)
    expect("whether the browser refused it", "script-src" in desk.troubles.pop(), True)
