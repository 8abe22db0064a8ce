//! The HTML report in a real browser.

use serde_json::{Value, json};

use crate::charts::{HOSTILE, hostile, matrix, row, workloads};
use crate::chromium::Chromium;
use crate::html::{decision, page};

/// Text that leaves its chart, or is shown at under 11 px.
const ILLEGIBLE: &str = "[...document.querySelectorAll('svg text')].filter(text => {
    const [own, chart] = [text, text.ownerSVGElement].map(it => it.getBoundingClientRect());
    return own.left < chart.left - 1 || own.right > chart.right + 1 || own.bottom > chart.bottom + 1
        || text.getScreenCTM().a * parseFloat(getComputedStyle(text).fontSize) < 11;
}).map(text => text.textContent)";
const SIDEWAYS: &str =
    "document.documentElement.scrollWidth - document.documentElement.clientWidth";
const UNFOLD: &str = "document.querySelectorAll('details').forEach(fold => fold.open = true)";
const OUT_OF_SIGHT: &str = "[...document.querySelectorAll('td')]
    .filter(cell => cell.getBoundingClientRect().right > innerWidth).length";
const BY_PARAMETERS: &str = "{
    const header = [...document.querySelectorAll('#tables th')].find(it => it.textContent == 'parameters');
    header.firstChild.click();
    [...header.closest('table').tBodies[0].rows].map(row => row.cells[header.cellIndex].textContent)
}";

fn engines(browser: &mut Chromium) -> Value {
    browser.evaluate(
        "[...document.querySelector('#tables tbody').rows].map(row => row.cells[0].textContent)",
    )
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn pages_fit_a_phone_and_a_desktop_with_no_error_and_no_request() {
    let mut browser = Chromium::start();
    for rows in [vec![row("ort", 10.0)], matrix(), workloads(), hostile()] {
        let html = page(&rows);
        for (width, scheme, ink) in
            [(360, "dark", "rgb(232, 236, 242)"), (1280, "light", "rgb(27, 34, 44)")]
        {
            browser.open(&html, width, scheme);
            browser.evaluate(UNFOLD);
            assert_eq!(browser.evaluate(SIDEWAYS), 0);
            assert_eq!(browser.evaluate(ILLEGIBLE), json!([]));
            let fill = "getComputedStyle(document.querySelector('svg text[font-weight]')).fill";
            assert_eq!(browser.evaluate(fill), ink);
            for trouble in ["Runtime.exceptionThrown", "Log.entryAdded"] {
                assert_eq!(browser.heard(trouble), Vec::<&Value>::new());
            }
            let requests = browser.heard("Network.requestWillBeSent");
            let urls = requests.iter().filter_map(|request| request["request"]["url"].as_str());
            assert_eq!(urls.filter(|url| !url.starts_with("data:")).count(), 1, "{requests:?}");
        }
    }
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn a_phone_shows_every_figure_with_no_scrolling_sideways() {
    let mut browser = Chromium::start();
    browser.open(&decision(), 390, "light");
    browser.evaluate(UNFOLD);
    assert_eq!([SIDEWAYS, OUT_OF_SIGHT].map(|script| browser.evaluate(script)), [0, 0]);
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn filters_hide_other_rows_and_devices_and_dim_them_in_charts() {
    let mut browser = Chromium::start();
    browser.open(&page(&matrix()), 1280, "light");
    let mut choose = |kind: &str, place: u32| {
        browser.evaluate(&format!(
            "{{ const select = document.querySelector('select[name={kind}]'); select.selectedIndex = {place};
            select.dispatchEvent(new Event('change', {{ bubbles: true }})) }}"
        ));
        let shown = "[...document.querySelectorAll('#tables .device > .scroll tbody tr')]
            .filter(row => row.checkVisibility()).length";
        let lit = "[...document.querySelectorAll('#charts figure:first-child .veil')]
            .filter(veil => veil.checkVisibility() && getComputedStyle(veil).opacity == 1).length";
        [shown, lit].map(|script| browser.evaluate(script))
    };
    assert_eq!(choose("engine", 1), [15, 15]);
    assert_eq!(choose("device", 2), [5, 5]);
    assert_eq!(choose("model", 3), [1, 1]);
    assert_eq!(choose("engine", 0), [4, 4]);
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn the_keyboard_sorts_by_number_with_failures_last_and_tables_need_no_script() {
    let mut rows =
        vec![row("mistralrs", 1.0), row("ort", 20.0), row("candle", 100.0), row("llamacpp", 9.5)];
    rows[0].status = pocketbench_results::Status::Failed;
    let mut browser = Chromium::start();
    browser.open(&page(&rows), 360, "light");
    browser.evaluate("[...document.querySelectorAll('#tables button')].find(it => it.textContent == 'decode tok/s').focus()");
    browser.press_enter();
    assert_eq!(engines(&mut browser), json!(["llamacpp", "ort", "candle", "mistralrs"]));
    browser.press_enter();
    assert_eq!(engines(&mut browser), json!(["candle", "ort", "llamacpp", "mistralrs"]));
    assert_eq!(browser.evaluate("document.activeElement.parentElement.ariaSort"), "descending");
    browser.evaluate("document.querySelector('#tables button').click()");
    assert_eq!(engines(&mut browser), json!(["candle", "llamacpp", "mistralrs", "ort"]));

    let mut sizes = matrix()[..12].to_vec();
    for (index, row) in sizes.iter_mut().enumerate() {
        let millions = [1500, 135, 360][index / 4];
        row.cell.weights.parameters = Some(millions * 1_000_000);
    }
    browser.open(&page(&sizes), 360, "light");
    assert_eq!(browser.evaluate(BY_PARAMETERS), json!(["135M", "360M", "1.50B"]));

    browser.call("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    browser.open(&page(&rows), 360, "light");
    assert_eq!(engines(&mut browser), json!(["mistralrs", "ort", "candle", "llamacpp"]));
    assert_eq!(browser.evaluate("document.querySelectorAll('button').length"), 0);
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn a_name_full_of_markup_is_shown_as_text() {
    let mut browser = Chromium::start();
    browser.open(&page(&hostile()), 360, "light");
    for place in ["h3", "td", "svg text"] {
        let shown = format!(
            "[...document.querySelectorAll('{place}')].some(it => it.textContent.includes({}))",
            json!(HOSTILE)
        );
        assert_eq!(browser.evaluate(&shown), true, "{place}");
    }
    assert_eq!(browser.evaluate("document.querySelectorAll('i, script').length"), 1);
}
