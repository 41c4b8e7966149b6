//! The docs and examples say what the program does.

use serde_json::json;

use crate::support::{Folder, Ran, finish, root};

fn in_root(arguments: &str, stdin: &[u8]) -> Ran {
    let folder = Folder::new();
    let mut command = folder.command(arguments);
    command.current_dir(root());
    finish(command, stdin)
}

#[test]
fn the_reference_and_the_schema_are_current() {
    for (arguments, path) in [("reference", "docs/settings.md"), ("reference --json-schema", "docs/jobs.schema.json")] {
        let is_current = in_root(arguments, b"").stdout == std::fs::read_to_string(root().join(path)).unwrap();
        assert!(is_current, "run `weirstat {arguments} > {path}`");
    }
}

#[test]
fn every_example_and_every_job_file_in_the_docs_is_valid() {
    for example in root().join("examples").read_dir().unwrap() {
        in_root(&format!("check examples/{}/jobs.yaml", example.unwrap().file_name().display()), b"")
            .assert_says(0, &[]);
    }
    let pages = ["docs", "docs/services"].into_iter().flat_map(|folder| root().join(folder).read_dir().unwrap());
    let (pages, mut checked) = (pages.map(|entry| entry.unwrap().path()), 0);
    for page in
        pages.chain([root().join("README.md")]).filter(|path| path.extension().is_some_and(|ending| ending == "md"))
    {
        let text = std::fs::read_to_string(&page).unwrap();
        for block in text
            .split("```yaml\n")
            .skip(1)
            .filter_map(|rest| rest.split("```").next())
            .filter(|block| block.starts_with("jobs:"))
        {
            Folder::new().write("jobs.yaml", block).run("check jobs.yaml").assert_says(0, &[]);
            checked += 1;
        }
    }
    assert!(checked > weirstat::SERVICES.len());
}

#[test]
fn every_service_has_a_page_and_no_setting_that_all_jobs_have() {
    let reference = in_root("reference", b"").stdout;
    let settings = |title: &str| {
        let section = reference.split("\n## ").find(|section| section.starts_with(title)).unwrap();
        section.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect::<Vec<_>>()
    };
    let common = settings("Every job");
    assert!(common.contains(&"window"));
    for name in weirstat::SERVICES.iter().map(|service| service.name) {
        let page = std::fs::read_to_string(root().join(format!("docs/services/{name}.md"))).unwrap_or_default();
        assert!(page.contains(&format!("service: {name}")), "write docs/services/{name}.md, with a job");
        let taken: Vec<_> =
            settings(&format!("`service: {name}`")).into_iter().filter(|it| common.contains(it)).collect();
        assert!(taken.is_empty(), "{name} would never get {taken:?}");
    }
}

#[test]
fn the_readme_shows_the_real_output_of_its_example() {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    let command = "run examples/clicks/jobs.yaml --input examples/clicks/clicks.csv";
    let ran = in_root(command, b"");
    assert!(
        ran.outputs().len() > 1 && readme.contains(&format!("$ weirstat {command}\n{}", ran.stdout)),
        "{}",
        ran.stdout
    );
    assert!(readme.contains(&std::fs::read_to_string(root().join("examples/clicks/jobs.yaml")).unwrap()));
}

#[test]
fn the_demos_jobs_find_the_hot_page_and_the_spam() {
    let traffic = |kind: &str| in_root(&format!("generate {kind} --count 60000"), b"").stdout;
    let pages = in_root("run examples/demo/jobs.yaml --job top-pages --input -", traffic("web").as_bytes())
        .each("/result/items/0/key");
    assert!(["/sale", "/article/1"].iter().all(|page| pages.as_array().unwrap().contains(&json!(page))), "{pages}");
    let mail = traffic("mail");
    let passed = in_root("run examples/demo/jobs.yaml --job spam-filter --input -", mail.as_bytes()).outputs().len();
    assert!(passed == mail.matches("colleague").count() && passed < 55_000, "{passed}");
}
