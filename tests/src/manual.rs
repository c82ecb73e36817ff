//! Reads the README and the docs, and follows their instructions as a user would: in a shell, with `berth` in PATH.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::releases::copy_folder;
use crate::sandbox::{Background, Finished, Sandbox};
use crate::workspace_root;

pub struct Page {
    pub path: PathBuf,
    pub headings: Vec<String>,
    pub blocks: Vec<Block>,
    /// All that is outside the blocks.
    pub prose: String,
}

/// A fenced block of code.
pub struct Block {
    pub heading: String,
    pub language: String,
    pub text: String,
}

/// A command, with the lines that the page shows it to print.
pub struct Step {
    pub command: String,
    pub shown: Vec<String>,
}

impl Page {
    /// `path` starts at the workspace's root.
    pub fn read(path: impl AsRef<Path>) -> Self {
        let path = workspace_root().join(path);
        let text = fs::read_to_string(&path).unwrap();
        let mut page = Self { path, headings: Vec::new(), blocks: Vec::new(), prose: String::new() };
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let Some(language) = line.strip_prefix("```") {
                let text = lines.by_ref().take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect();
                let heading = page.headings.last().cloned().unwrap_or_default();
                page.blocks.push(Block { heading, language: language.to_owned(), text });
            } else if line.starts_with('#') {
                page.headings.push(line.trim_start_matches(['#', ' ']).to_owned());
            } else {
                page.prose.extend([line, "\n"]);
            }
        }
        page
    }

    pub fn all() -> Vec<Self> {
        let folders = ["docs", "docs/how-to", "docs/reference"].map(|folder| workspace_root().join(folder));
        let docs = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
        let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
        docs.chain(["README.md", "examples/ec2/README.md"].map(PathBuf::from)).map(Self::read).collect()
    }

    /// The commands right under a heading. There must be some.
    #[track_caller]
    pub fn steps(&self, heading: &str) -> Vec<Step> {
        let steps: Vec<_> =
            self.blocks.iter().filter(|block| block.heading == heading).flat_map(Block::steps).collect();
        assert!(!steps.is_empty(), "{} has no commands under {heading:?}", self.path.display());
        steps
    }
}

impl Block {
    pub fn steps(&self) -> Vec<Step> {
        if let Some(name) = self.file_name() {
            return vec![Step { command: format!("cat > {name} <<'END'\n{}END", self.text), shown: Vec::new() }];
        }
        let mut steps = Vec::<Step>::new();
        for line in self.text.replace("\\\n", "").lines() {
            let command = match &*self.language {
                "sh" => Some(line).filter(|line| !line.is_empty() && !line.starts_with('#')),
                "console" => line.strip_prefix("$ "),
                _ => None,
            };
            match (command, steps.last_mut()) {
                (Some(command), _) => steps.push(Step { command: command.to_owned(), shown: Vec::new() }),
                (None, Some(step)) if self.language == "console" => step.shown.push(line.to_owned()),
                (None, _) => {}
            }
        }
        steps
    }

    /// A file to save has its name in a comment on its first line.
    fn file_name(&self) -> Option<&str> {
        let comment = self.text.lines().next()?.strip_prefix("# ")?;
        (self.language == "toml" && comment.ends_with(".toml") && !comment.contains(' ')).then_some(comment)
    }
}

/// Someone at a terminal, in a copy of the checkout's `examples`.
pub struct Reader {
    /// What they have left running in other terminals.
    others: Vec<Background>,
    exports: String,
    pub sandbox: Sandbox,
}

impl Reader {
    pub fn new(mut sandbox: Sandbox) -> Self {
        fs::create_dir(sandbox.path("bin")).unwrap();
        symlink(sandbox.unconfigured(&[]).get_program(), sandbox.path("bin/berth")).unwrap();
        sandbox.set_env("PATH", format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap()));
        let built = ["node_modules", "target", "state", ".venv"];
        copy_folder(&workspace_root().join("examples"), &sandbox.path("examples"), &built);
        Self { others: Vec::new(), exports: String::new(), sandbox }
    }

    /// Each command must succeed, and print what is shown, but for numbers, spacing and lines that hold `...`.
    /// A server gets a terminal of its own.
    pub fn follow(&mut self, steps: impl IntoIterator<Item = Step>) {
        for Step { command, shown } in steps {
            let mut shell = self.sandbox.command("bash");
            shell.arg("-ec").arg(format!("{}{}", self.exports, command.replace("cargo run --", "berth")));
            if command.starts_with("export ") {
                self.exports.extend([&command, "\n"]);
            } else if let Some(sign_of_life) = sign_of_life(&command) {
                self.others.push_mut(Background::start(shell)).await_message(sign_of_life);
            } else {
                let Finished { status, stdout, stderr } = shell.output().unwrap().into();
                assert_eq!(status, Some(0), "`{command}` failed:\n{stdout}{stderr}");
                let printed: Vec<_> = stdout.lines().chain(stderr.lines()).map(gist).collect();
                for line in shown.iter().filter(|line| !line.is_empty() && !line.contains("...")) {
                    assert!(printed.contains(&gist(line)), "`{command}` did not print {line:?}:\n{stdout}{stderr}");
                }
            }
        }
    }
}

/// For a command that does not return.
fn sign_of_life(command: &str) -> Option<&'static str> {
    let servers = [("berth serve", "serving on"), ("mock_cloud.py", "http://")];
    servers.into_iter().find(|(server, _)| command.contains(server)).map(|(_, sign)| sign)
}

fn gist(line: &str) -> String {
    line.chars().filter(|letter| !letter.is_ascii_digit() && !letter.is_whitespace()).collect()
}
