// Filters hide rows, dim their marks in charts, and hide whatever is left with none.
{
  const form = document.querySelector("#filters");
  const selects = [...form.querySelectorAll("select")];
  const folds = [...document.querySelectorAll("details")];
  const apply = () => {
    const chosen = selects.filter((select) => select.value);
    for (const item of document.querySelectorAll("[data-model]")) {
      const differs = ({ name, value }) => (item.dataset[name] ?? value) !== value;
      item.classList.toggle("out", chosen.some(differs));
    }
    for (const part of document.querySelectorAll("details, figure, .scroll")) {
      part.hidden = !!part.querySelector("[data-model]") && !part.querySelector("[data-model]:not(.out)");
    }
    for (const fold of folds) fold.open ||= chosen.length > 0 && fold.classList.contains("device");
    const left = document.querySelector("[data-model]:not(.out)");
    form.querySelector("output").textContent =
      !chosen.length ? "" : left ? "The decisions still weigh every row." : "No row matches.";
  };
  form.hidden = !selects.length;
  form.addEventListener("change", apply);
  // A reload may keep what was chosen.
  addEventListener("pageshow", apply);
  addEventListener("beforeprint", () => folds.forEach((fold) => (fold.open = true)));
}
