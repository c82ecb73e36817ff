//! The docs say what the program does. The suite `manual` follows the instructions that need Python or Spark.

use berth_host::ClusterSpec;
use berth_host::internals::config::ConfigFile;
use berth_tests::manual::{Block, Page, Reader};
use berth_tests::{eventually, sandbox, workspace_root};

fn blocks() -> impl Iterator<Item = (String, Block)> {
    Page::all().into_iter().flat_map(|page| {
        page.blocks.into_iter().map(move |block| (format!("{}, under {}", page.path.display(), block.heading), block))
    })
}

/// The arguments of each `berth` in a line of shell.
fn calls_of_berth(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(&line.replace("$(berth", "$( berth").replace(')', " )").replace(';', " ;"));
    let words = words.unwrap_or_else(|| panic!("a shell cannot read {line}"));
    let commands =
        words.split(|word| ["&&", "&", ";", "|", ">", ")", "nohup"].contains(&&**word) || word.ends_with("$("));
    commands.filter(|words| words.first().is_some_and(|program| program == "berth")).map(<[_]>::to_vec).collect()
}

/// As GitHub makes one.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn a_new_user_can_follow_the_first_steps() {
    let (page, mut reader) = (Page::read("docs/getting-started.md"), Reader::new(sandbox!("")));
    for heading in ["A first cluster", "A job", "A cloud to practise on"] {
        reader.follow(page.steps(heading));
    }
    eventually("every process to end", || reader.sandbox.processes().is_empty().then_some(()));
}

#[test]
fn every_command_that_is_shown_is_understood() {
    let mut count = 0;
    for (place, block) in blocks().filter(|(_, block)| block.language != "toml") {
        for words in block.steps().iter().flat_map(|step| calls_of_berth(&step.command)) {
            berth_host::internals::cli::grammar()
                .try_get_matches_from(&words)
                .unwrap_or_else(|error| panic!("{place}: {error}"));
            count += 1;
        }
    }
    assert!(count > 50, "only {count} commands were found");
}

#[test]
fn every_file_that_is_shown_has_known_keys() {
    for (place, block) in blocks().filter(|(_, block)| block.language == "toml") {
        let in_group = format!("[[groups]]\nname = 'group'\n{}", block.text);
        let errors = [
            ConfigFile::parse(&block.text).err(),
            toml::from_str::<ClusterSpec>(&block.text).err().map(Into::into),
            toml::from_str::<ClusterSpec>(&in_group).err().map(Into::into),
        ];
        assert!(errors.iter().any(Option::is_none), "{place}: {errors:#?}");
    }
}

#[test]
fn every_link_leads_somewhere() {
    for page in Page::all() {
        let targets = page.prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for target in targets.filter(|target| !target.starts_with("https://")) {
            let (file, section) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_section = || Page::read(&file).headings.iter().any(|heading| anchor(heading) == section);
            assert!(file.exists() && (section.is_empty() || has_section()), "{}: {target}", page.path.display());
        }
    }
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = Page::read("README.md").prose;
    for page in Page::all() {
        let path = page.path.strip_prefix(workspace_root()).unwrap();
        assert!(!path.starts_with("docs") || readme.contains(&format!("({})", path.display())), "{path:?}");
    }
}
