// One column: a method, its diversity setting, and the list that they give.

import { json, newest } from "./api.js";
import { OTHER, colourOf, fromTemplate, hitRow, show, swatch } from "./rows.js";

const METHODS = {
  blend: "Sequences find candidates; signatures score and diversify them.",
  trending: "What everyone is choosing now.",
  "item-knn": "Predicted ratings, from the most similar items.",
  sequential: "What others chose next, after the latest items.",
  mdp: "Plans ahead over sequences of choices.",
  "divrec-lsh": "The DivRec_LSH paper's method, as published.",
};
const BLEND_DIVERSITY = 0.3; // Where the slider rests while the default holds.
const LEGEND_SIZE = 6;

function reason(hit, listing, method) {
  if (hit.because !== null) return `because of ${hit.because_title || hit.because}`;
  return listing.personalised && method !== "blend" ? "" : "trending";
}

// Each item has one share, split between its categories.
function categoryMix(hits) {
  const shares = new Map();
  const described = hits.filter((hit) => hit.categories?.length);
  for (const { categories } of described) {
    for (const name of categories) {
      shares.set(name, (shares.get(name) ?? 0) + 1 / categories.length / described.length);
    }
  }
  return [...shares].sort((a, b) => b[1] - a[1]);
}

function showMix(column, hits) {
  const mix = categoryMix(hits);
  const segments = mix.map(([name, share]) => {
    const segment = swatch(colourOf(name));
    segment.style.flexGrow = share * 100;
    segment.title = name;
    return segment;
  });
  const labels = mix.slice(0, LEGEND_SIZE).map(([name, share]) => [colourOf(name), `${name} ${Math.round(share * 100)}%`]);
  if (mix.length > LEGEND_SIZE) labels.push([OTHER, `${mix.length - LEGEND_SIZE} more`]);
  const entries = labels.map(([colour, label]) => {
    const entry = document.createElement("li");
    entry.append(swatch(colour), label);
    return entry;
  });
  column.querySelector(".mix").replaceChildren(...segments);
  column.querySelector(".legend").replaceChildren(...entries);
}

// Adds a column to `parent`, and returns the function that refreshes it.
export function addList(parent, label, method, currentUser) {
  const column = parent.appendChild(fromTemplate("list"));
  const part = (selector) => column.querySelector(selector);
  const [select, slider] = [part("select"), part("input")];
  let diversity; // Until the slider moves, the method's own default holds.

  const refresh = newest(async () => {
    const request = { user: currentUser(), method: select.value, diversity, measure: true };
    const listing = await json("recommend", request).catch((error) => ({ items: [], note: error.message }));
    showMix(column, listing.items);
    show(part(".rows"), listing.items.map((hit) => hitRow(hit, reason(hit, listing, request.method))));
    part(".measured strong").textContent = listing.diversity?.toFixed(2) ?? "–";
    part(".remark").textContent = listing.note ?? "";
  });

  function chooseMethod() {
    diversity = undefined;
    slider.value = select.value === "blend" ? BLEND_DIVERSITY : 0;
    part(".setting").textContent = "default";
    part(".about").textContent = METHODS[select.value];
  }

  column.ariaLabel = label;
  select.append(...Object.keys(METHODS).map((name) => new Option(name, name, false, name === method)));
  chooseMethod();
  select.onchange = () => {
    chooseMethod();
    refresh();
  };
  slider.oninput = () => {
    diversity = slider.valueAsNumber;
    part(".setting").textContent = diversity.toFixed(2);
    refresh();
  };
  return refresh;
}
