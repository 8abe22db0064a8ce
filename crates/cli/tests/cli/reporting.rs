//! `report`, on the results that the project publishes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;

use crate::fixture::{Fixture, POCKETBENCH, assert_refused, checkout, stderr, stdout};

/// Four engines on one model of the catalog.
fn published() -> Fixture {
    let fixture = Fixture::new();
    fixture.write("r.jsonl", fs::read(checkout().join("results/host-smollm2-135m.jsonl")).unwrap());
    fixture
}

fn report(fixture: &Fixture, options: &str) -> String {
    stdout(&fixture.run(&format!("report r.jsonl {options}")).success())
}

fn marked(fixture: &Fixture, keys: &str) {
    fixture.write(
        "doc.md",
        format!("<!-- pocketbench:table {keys} -->\n<!-- /pocketbench:table -->\n"),
    );
}

#[test]
fn engines_are_ranked_and_filters_choose_among_them() {
    let fixture = published();
    assert!(report(&fixture, "--format md").contains("Decode by engine"));
    assert!(report(&fixture, "--show report").contains("Decode by engine"));
    assert!(!report(&fixture, "").contains("Decode by engine"));
    let csv = report(&fixture, "--format csv --engine ort,Candle --device host");
    assert_eq!(csv.lines().count(), 3, "{csv}");
    assert_refused(fixture.run("report r.jsonl --engine tvm"), &["tvm", "candle, llamacpp"]);
}

#[test]
fn a_limit_gives_a_recommendation_that_ends_a_terminals_page_and_starts_a_documents() {
    let fixture = published();
    let limits = "--max-rss 160MiB --min-decode 10 --commercial";
    for (options, is_first) in [("--show report", false), ("--format md", true)] {
        let text = report(&fixture, &format!("{limits} {options}"));
        let [answer, table] =
            ["Ship smollm2", "Decode by engine"].map(|part| text.find(part).unwrap());
        assert_eq!(answer < table, is_first, "{text}");
    }
    let json = report(&fixture, "--max-rss 160MiB --commercial --format json");
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["advice"][0]["ship"]["engine"], "llamacpp");
    assert!(report(&fixture, "--format html").contains("<span>Ship</span>"));
}

#[test]
fn a_page_fits_the_columns_that_are_set_and_four_engines_fit_a_screen() {
    let text =
        stdout(&published().pocketbench("report r.jsonl").env("COLUMNS", "72").assert().success());
    assert!(
        text.lines().count() < 30 && text.lines().all(|line| line.chars().count() <= 72),
        "{text}"
    );
}

#[test]
fn options_that_would_do_nothing_are_refused() {
    let fixture = published();
    for (options, cause) in [
        ("--format csv --recommend", "use JSON"),
        ("--format json --show engines", "not tables"),
        ("--update doc.md --commercial", "from each marker"),
        ("--min-decode nan", "above 0"),
        ("--max-rss 1500", "unit"),
        ("--show most", "engines"),
    ] {
        assert_refused(fixture.run(&format!("report r.jsonl {options}")), &[cause]);
    }
}

#[test]
fn a_marker_recommends_as_the_command_line_does() {
    let fixture = published();
    marked(&fixture, "show=recommendation max-rss=160MiB commercial=yes");
    report(&fixture, "--update doc.md");
    let printed =
        report(&fixture, "--show recommendation --max-rss 160MiB --commercial --format md");
    assert!(printed.contains("Ship ") && !printed.contains("load ms"), "{printed}");
    assert!(fixture.read("doc.md").contains(&printed));
    marked(&fixture, "show=recommendation min-decode=fast");
    assert_refused(fixture.run("report r.jsonl --update doc.md"), &["line 1", "min-decode"]);
}

#[test]
fn a_faulty_catalog_stops_only_a_recommendation() {
    let fixture = published();
    fs::create_dir(fixture.path("home")).unwrap();
    fixture.write("home/catalog.toml", "[[");
    marked(&fixture, "");
    report(&fixture, "--update doc.md");
    assert_refused(fixture.run("report r.jsonl --recommend"), &["catalog.toml"]);
}

#[test]
fn charts_are_written_and_checked() {
    let fixture = published();
    marked(&fixture, "");
    report(&fixture, "--update doc.md");
    let check = "report r.jsonl --update doc.md --check --charts out/charts";
    fixture.run(check).code(1);
    assert!(!fixture.path("out").exists());
    report(&fixture, "--charts out/charts");
    fixture.run(check).success();
    let chart = fs::read_dir(fixture.path("out/charts")).unwrap().next().unwrap().unwrap().path();
    assert!(fs::read_to_string(&chart).unwrap().contains("<svg"));
    fs::write(chart, "old").unwrap();
    fixture.run(check).code(1);
}

#[test]
fn a_chart_that_is_no_longer_drawn_is_stale_and_then_removed() {
    let fixture = published();
    marked(&fixture, "");
    report(&fixture, "--update doc.md --charts out");
    let names = fs::read_dir(fixture.path("out")).unwrap().map(|entry| entry.unwrap().path());
    let decode = names
        .map(|path| path.display().to_string())
        .find(|name| name.ends_with("-decode.svg"))
        .unwrap();
    let [stale, own] = ["-memory-9.svg", "-mine.svg"].map(|end| decode.replace("-decode.svg", end));
    let others = fixture.path("out/pixel-8-1a2b3c4d-memory.svg").display().to_string();
    [&stale, &own, &others].iter().for_each(|name| fs::write(name, "<svg/>").unwrap());
    fixture.run("report r.jsonl --update doc.md --check --charts out").code(1);
    report(&fixture, "--charts out");
    assert_eq!([stale, own, others].map(|name| fs::exists(name).unwrap()), [false, true, true]);
}

#[test]
fn a_pipe_in_a_folder_is_left_out() {
    let fixture = published();
    fixture.command("mkfifo").arg("pipe.jsonl").assert().success();
    let done = fixture.run("report . --format csv").success();
    assert_eq!(stdout(&done), report(&fixture, "--format csv"));
    assert!(stderr(&done).contains("pipe.jsonl: left out"), "{}", stderr(&done));
    assert_refused(fixture.run("report r.jsonl --update pipe.jsonl"), &["not a regular file"]);
}

fn is_root(fixture: &Fixture) -> bool {
    fs::metadata(fixture.path("r.jsonl")).unwrap().uid() == 0
}

#[test]
fn an_updated_document_keeps_its_owner_mode_and_links() {
    let fixture = published();
    marked(&fixture, "");
    let document = fixture.path("doc.md");
    fs::hard_link(&document, fixture.path("hard.md")).unwrap();
    symlink("doc.md", fixture.path("soft.md")).unwrap();
    fs::set_permissions(&document, Permissions::from_mode(0o640)).unwrap();
    chown(&document, is_root(&fixture).then_some(1000), None).unwrap();
    let facts = || {
        let file = fs::metadata(&document).unwrap();
        (file.ino(), file.uid(), file.mode(), fs::read_dir(fixture.path("")).unwrap().count())
    };
    let before = facts();
    report(&fixture, "--update soft.md");
    assert_eq!(facts(), before);
    assert!(fixture.path("soft.md").is_symlink() && fixture.read("hard.md").contains("| llamacpp"));
}

#[test]
fn an_outsize_document_is_refused() {
    let fixture = published();
    fs::File::create(fixture.path("doc.md")).unwrap().set_len((64 << 20) + 1).unwrap();
    assert_refused(fixture.run("report r.jsonl --update doc.md"), &["over 64 MiB"]);
}

#[test]
fn a_document_that_cannot_be_written_stays_whole() {
    let fixture = published();
    marked(&fixture, "");
    let before = fixture.read("doc.md");
    let update = |launcher: &str| {
        let script = format!("{launcher} \"$0\" report r.jsonl --update doc.md");
        assert_refused(
            fixture.command("sh").args(["-c", &script, POCKETBENCH]).assert(),
            &["unchanged"],
        );
        assert_eq!(fixture.read("doc.md"), before);
    };
    // The tables outgrow the limit when they are partly written.
    update("trap '' XFSZ; ulimit -f 1;");
    fs::set_permissions(fixture.path("doc.md"), Permissions::from_mode(0o444)).unwrap();
    // Root may write to any file, but not from a user namespace of its own.
    update(if is_root(&fixture) { "unshare --user" } else { "" });
}
