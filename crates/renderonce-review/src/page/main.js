// Starts the review, from the rows in the page or else from the server.

import { ignoreSecondClicks } from "./buttons.js";
import { FileSource } from "./file-source.js";
import { listenToKeys } from "./keys.js";
import { useCopies, useThumbnails } from "./media.js";
import { Review } from "./review.js";
import { askWhoDecides } from "./reviewer.js";
import { serverSource } from "./server-source.js";

const POLL_MS = 2_000;
const SCROLL_NOTE_MS = 150;

/** Takes a block of JSON out of the page. @param {Element} block */
function takeOut(block) {
  block.remove();
  return JSON.parse(block.textContent);
}

/** @param {Review} review */
async function poll(review) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (!document.hidden) await review.catchUp();
  }
}

function start() {
  const head = document.getElementById("head");
  const blocks = [...document.querySelectorAll("script.rows")];
  const file = head && new FileSource(takeOut(head), blocks.flatMap(takeOut));
  const review = new Review(file ?? serverSource);
  if (file) {
    const copies = document.getElementById("copies");
    if (copies) useCopies(takeOut(copies));
    file.onChange = () => review.refresh();
  } else {
    useThumbnails();
    poll(review);
  }

  askWhoDecides();
  listenToKeys(review);
  ignoreSecondClicks();
  addEventListener("resize", () => review.draw());
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => review.followHistory());
  let timer = 0;
  addEventListener("scroll", () => {
    review.place.scroll = scrollY;
    clearTimeout(timer);
    timer = setTimeout(() => review.remember(), SCROLL_NOTE_MS);
  });
  review.load();
}

start();
