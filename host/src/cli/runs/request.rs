//! Turns the arguments of `berth submit` into a request and its files.

use anyhow::{Context, Result};
use clap::error::ErrorKind;

use super::args::{CONTAINER_FLAGS, Flags, SPARK_SETTINGS, Submit};
use super::bundle::Bundle;
use super::spark_files;
use crate::cli::args::requirements;
use crate::cli::print;
use crate::config::read_toml;
use crate::manager::clusters::spec::ClusterSpec;
use crate::manager::runs::RunSpec;
use crate::model::spec::GroupSpec;
use crate::spark::Conf;
use crate::spark::application::SparkApplication;

/// Those that mean nothing here, each with what to tell its user.
const IDLE_OPTIONS: [(&str, &str); 2] = [
    ("queue", "a run has the tenant and the priority of its cluster"),
    ("supervise", "use --retries to have a run started again"),
];

/// The options that an ephemeral cluster's Workers are sized for.
const EXECUTOR_SIZES: [(&str, &str); 2] =
    [("executor-memory", "spark.executor.memory"), ("executor-cores", "spark.executor.cores")];

/// With the container's flags, all that a plain command takes.
const COMMAND_FLAGS: [&str; 10] =
    ["files", "file", "memory", "cpus", "resource", "require", "exclude", "prefer", "tolerate", "arch"];

/// They go with any ephemeral cluster, also one from a file.
const TERMS: [&str; 2] = ["tenant", "priority"];

/// What --within decides. --fill decides all but the first three.
const SIZE_FLAGS: [&str; 6] = ["count", "min-count", "max-count", "memory", "cpus", "resource"];

pub fn build(mut arguments: Submit) -> Result<(RunSpec, Bundle)> {
    arguments.ephemeral |= arguments.goal.within.is_some() || arguments.fill.is_some();
    if arguments.words.is_empty() {
        // The one name is the application's, and the cluster is named after the run.
        arguments.words.push(std::mem::take(&mut arguments.cluster));
    }
    if let Some(mistake) = misuse(&arguments) {
        clap::Error::raw(ErrorKind::ArgumentConflict, format!("{mistake}\n")).exit();
    }
    let Submit { cluster, words, ephemeral, timeout, retries, key, is_command, flags, workload, goal, fill, .. } =
        arguments;
    let description = &flags.description;
    let GroupSpec { env, options, .. } = description.container.to_spec();
    let (mut spec, mut bundle) =
        (RunSpec { cluster, timeout, retries, env, options, ..RunSpec::default() }, Bundle::default());
    spec.secret_env = description.container.secrets()?;
    let drops_count = goal.within.is_some() && description.file.is_none();
    if is_command {
        add_command(&mut spec, &mut bundle, words, flags, ephemeral)?;
    } else {
        add_application(&mut spec, &mut bundle, words, flags, ephemeral)?;
    }
    if let Some(spark) = spec.ephemeral.as_mut().and_then(|cluster| cluster.spark.as_mut()).filter(|_| drops_count) {
        spark.workers = None;
    }
    (spec.workload, spec.within, spec.confidence, spec.fill) = (workload, goal.within, goal.confidence, fill);
    spec.files = bundle.digests();
    // Named here, so that a request whose answer is lost can be repeated.
    let name = key.map_or_else(|| spec.fresh_name(), Ok)?;
    if spec.within.is_some() && spec.cluster.is_empty() {
        spec.cluster.clone_from(&name);
    }
    spec.name = Some(name);
    Ok((spec, bundle))
}

fn misuse(arguments: &Submit) -> Option<String> {
    let Flags { description, described, spark_options } = &arguments.flags;
    let flags = described.iter().map(String::as_str).filter(|flag| !CONTAINER_FLAGS.contains(flag));
    if [".py", ".jar", ".R"].iter().any(|ending| arguments.cluster.ends_with(ending))
        && std::path::Path::new(&arguments.cluster).is_file()
    {
        return Some(format!(
            "name the cluster first, also with --ephemeral: berth submit CLUSTER {}",
            arguments.cluster
        ));
    }
    if description.file.is_some() && !arguments.ephemeral {
        return Some(
            "--file describes a new cluster, so it needs --ephemeral; to upload files, use --files".to_owned(),
        );
    }
    let sized = [
        ("within", arguments.goal.within.is_some(), &SIZE_FLAGS[..]),
        ("fill", arguments.fill.is_some(), &SIZE_FLAGS[3..]),
    ];
    for (option, _, decided) in sized.into_iter().filter(|(_, is_given, _)| *is_given) {
        if let Some(flag) =
            flags.clone().find(|flag| decided.contains(flag)).or(arguments.is_command.then_some("command"))
        {
            return Some(format!("--{flag} does not go with --{option}, which sizes the Workers of a Spark cluster"));
        }
    }
    if let Some(flag) = flags.clone().find(|flag| TERMS.contains(flag)).filter(|_| !arguments.ephemeral) {
        return Some(format!("a run has the {flag} of its cluster, so --{flag} needs --ephemeral"));
    }
    let mut flags = flags.filter(|flag| !TERMS.contains(flag));
    if arguments.is_command {
        let flag =
            flags.chain(spark_options.iter().map(|(name, _)| *name)).find(|flag| !COMMAND_FLAGS.contains(flag))?;
        return Some(format!("--{flag} does not go with --command, which runs one plain command"));
    }
    match flags.find(|flag| !SPARK_SETTINGS.contains(flag) && *flag != "file")? {
        flag if description.file.is_some() => {
            Some(format!("--{flag} does not go with --file, which describes the cluster"))
        }
        _ if arguments.ephemeral => None,
        "master" => Some("leave --master out: the application runs against its cluster's Master".to_owned()),
        flag => Some(format!("--{flag} describes a new cluster, so it needs --ephemeral")),
    }
}

fn add_command(
    spec: &mut RunSpec,
    bundle: &mut Bundle,
    command: Vec<String>,
    flags: Flags,
    ephemeral: bool,
) -> Result<()> {
    let Flags { mut description, spark_options, .. } = flags;
    for list in spark_options.iter().filter_map(|(_, list)| list.as_deref()) {
        list.split(',').try_for_each(|entry| bundle.add_matches(entry.trim()).map(drop))?;
    }
    if ephemeral {
        let mut cluster =
            description.file.take().map_or_else(|| Ok(ClusterSpec::default()), |path| read_toml(&path))?;
        description.set_terms(&mut cluster);
        spec.ephemeral = Some(cluster);
    }
    let container = description.to_spec(&command)?.groups.pop().unwrap_or_default();
    (spec.command, spec.resources, spec.placement) = (command, container.resources, Some(container.placement));
    Ok(())
}

fn add_application(
    spec: &mut RunSpec,
    bundle: &mut Bundle,
    words: Vec<String>,
    flags: Flags,
    ephemeral: bool,
) -> Result<()> {
    let Flags { mut description, mut spark_options, described } = flags;
    let (application, arguments) = words.split_first().context("the application is missing")?;
    let application = bundle.add_application(application)?;
    let requirements =
        requirements::read(&std::mem::take(&mut description.spark.requirements), &mut |path| bundle.add(path))?;

    let mut take = |option: &str| spark_options.extract_if(.., |(name, _)| *name == option).count() > 0;
    take("deploy-mode");
    for (option, advice) in IDLE_OPTIONS.into_iter().filter(|(option, _)| take(option)) {
        print::note(&format!("berth: --{option} makes no difference: {advice}"));
    }
    let defaults = if take("load-spark-defaults") {
        spark_files::installed_defaults().context("--load-spark-defaults")?
    } else {
        Conf::default()
    };
    // The cluster's settings come as --conf, which would win over a file that was passed on as one.
    let settings = defaults.with(&description.settings.read()?);
    let (mut sent_settings, mut sent_options) = (settings.clone(), spark_options.clone());
    let named = sent_settings.0.iter_mut().map(|(key, value)| (key.as_str(), value));
    let named = named.chain(sent_options.iter_mut().filter_map(|(name, value)| Some((*name, value.as_mut()?))));
    spark_files::upload(bundle, named.collect())?;
    let others = sent_options.into_iter().flat_map(|(name, value)| [format!("--{name}")].into_iter().chain(value));
    let options = sent_settings.to_options().chain(others).collect();
    if ephemeral {
        let value_of =
            |option: &str| spark_options.iter().find(|(name, _)| *name == option).and_then(|(_, value)| value.clone());
        let executors = value_of("num-executors").or(settings.0.get("spark.executor.instances").cloned());
        description.settings.conf = settings.0.into_iter().collect();
        for (option, key) in EXECUTOR_SIZES {
            description.settings.conf.extend(value_of(option).map(|value| (key.to_owned(), value)));
        }
        description.settings.python |= application.ends_with(".py");
        // Any setting makes it a Spark cluster.
        description.settings.conf.push(("spark.submit.deployMode".to_owned(), "client".to_owned()));
        let cluster = spec.ephemeral.insert(description.to_spec(&[])?);
        let has_count =
            described.iter().any(|flag| matches!(flag.as_str(), "count" | "min-count" | "max-count" | "file"));
        if let (Some(spark), Some(executors), false) = (&mut cluster.spark, executors, has_count) {
            let count = executors
                .trim()
                .parse::<u32>()
                .with_context(|| format!("{executors:?} is not a number of executors"))?;
            spark.workers = Some(count.max(1));
        }
    }
    spec.spark = Some(SparkApplication { options, application, arguments: arguments.to_vec(), requirements });
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        submit: Submit,
    }

    fn parse(line: &str) -> Submit {
        Line::try_parse_from(["submit"].into_iter().chain(line.split(' '))).unwrap().submit
    }

    #[test]
    fn local_files_are_bundled_urls_are_not_and_the_rest_is_the_applications() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["app.py", "a.jar", "b.jar", "env.zip", "dep.py"] {
            std::fs::write(folder.path().join(name), name).unwrap();
        }
        std::fs::write(folder.path().join("spark.conf"), "spark.a 1\nspark.b 1\n").unwrap();
        let line = "etl --properties-file @/spark.conf --conf spark.b=2 --conf spark.submit.pyFiles=file://@/dep.py \
            --jars @/*.jar,s3a://b/c.jar,local:/d.jar --archives @/env.zip#env --driver-java-options -Dx=1 \
            --deploy-mode cluster @/app.py --no-wait -n 3 -- x";
        let (spec, _) = build(parse(&line.replace('@', folder.path().to_str().unwrap()))).unwrap();

        let spark = spec.spark.unwrap();
        assert_eq!(
            spark.options.join(" "),
            "--conf spark.a=1 --conf spark.b=2 --conf spark.submit.pyFiles=./dep.py --archives ./env.zip#env \
             --jars ./a.jar,./b.jar,s3a://b/c.jar,local:/d.jar --driver-java-options -Dx=1"
        );
        assert_eq!((&*spark.application, &*spark.arguments.join(" ")), ("./app.py", "--no-wait -n 3 -- x"));
        let names: Vec<_> = spec.files.keys().map(ToString::to_string).collect();
        assert_eq!(names, ["a.jar", "app.py", "b.jar", "dep.py", "env.zip"]);
    }

    #[test]
    fn a_flag_that_would_have_no_effect_is_refused() {
        for (flags, mistake) in [
            ("--workers 2", Some("needs --ephemeral")),
            ("--file c.toml", Some("use --files")),
            ("--master spark://a:1", Some("leave --master out")),
            ("--ephemeral --file c.toml --memory 1g", Some("does not go with --file")),
            ("--command --class Main", Some("does not go with --command")),
            ("--command --ephemeral --workers 2", Some("does not go with --command")),
            ("--ephemeral --file c.toml --conf a=b --env A=b", None),
            ("--ephemeral --workers 2 --master-memory 1g", None),
            ("--command --memory 1g --files a", None),
            ("--command --priority 1", Some("needs --ephemeral")),
            ("--command --ephemeral --best-effort", Some("does not go with --command")),
            ("--ephemeral --file c.toml --tenant a --priority -1", None),
        ] {
            let found = misuse(&parse(&format!("etl {flags} app")));
            assert!(
                found
                    .as_deref()
                    .zip(mistake)
                    .map_or(found.is_none() && mistake.is_none(), |(found, mistake)| found.contains(mistake)),
                "{flags}: {found:?}"
            );
        }
    }
}
