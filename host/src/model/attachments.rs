//! What a container is given besides its template's own fields. Each is an extension of the template, which the
//! component stores and hands back in the container's request.

use super::contract::properties_of;
use super::contract::{Extension, ExtensionValue, Property, Template, property};
use super::file_name::Files;
use super::output::{Leftovers, Output};

pub const SECRET_ENV: &str = "secret-env";
pub const UPLOADS: &str = "uploads";
pub const OUTPUT: &str = "output";

#[derive(Debug, Default, PartialEq)]
pub struct Attachments {
    /// Variables whose values are hidden in whatever the container writes.
    pub secrets: Vec<Property>,
    /// What each is stored under, by its name in the working folder.
    pub uploads: Files,
    pub output: Option<Output>,
}

impl Attachments {
    pub fn into_extensions(self) -> Vec<Extension> {
        let uploads = self.uploads.iter().map(|(name, digest)| field(name, digest)).collect();
        let output = self.output.map(write_output).unwrap_or_default();
        let lists = [(SECRET_ENV, self.secrets), (UPLOADS, uploads), (OUTPUT, output)];
        let given = lists.into_iter().filter(|(_, list)| !list.is_empty());
        given.map(|(name, list)| Extension { name: name.to_owned(), value: ExtensionValue::Properties(list) }).collect()
    }

    /// Takes them out, since a runtime is not to see them.
    pub fn take(extensions: &mut Vec<Extension>) -> Result<Self, String> {
        let upload = |Property { name, value }: &Property| Ok((name.clone().try_into()?, value.clone().try_into()?));
        let uploads: Files = properties_of(extensions, UPLOADS).iter().map(upload).collect::<Result<_, String>>()?;
        let output = Some(properties_of(extensions, OUTPUT)).filter(|fields| !fields.is_empty());
        let output = output
            .map(|fields| read_output(fields, &uploads).ok_or("the extension `output` is malformed"))
            .transpose()?;
        let secrets = properties_of(extensions, SECRET_ENV).to_vec();
        extensions.retain(|extension| ![SECRET_ENV, UPLOADS, OUTPUT].contains(&&*extension.name));
        Ok(Self { secrets, uploads, output })
    }
}

impl Template {
    pub(crate) fn secret_env(&self) -> &[Property] {
        properties_of(&self.extensions, SECRET_ENV)
    }
}

fn field(name: impl ToString, value: impl ToString) -> Property {
    Property { name: name.to_string(), value: value.to_string() }
}

/// Its paths came as text, so nothing of them is lost.
fn write_output(output: Output) -> Vec<Property> {
    match output {
        Output::InFolder(folder) => vec![field("folder", folder.display())],
        Output::InSubfolder { parent, name, moves_up } => {
            vec![field("folder", parent.display()), field("subfolder", name.display()), field("moves-up", moves_up)]
        }
        Output::Forbidden(leftovers) => vec![field("counts-folders", leftovers.counts_folders)],
    }
}

fn read_output(fields: &[Property], uploads: &Files) -> Option<Output> {
    let flag = |name| property(fields, name)?.parse().ok();
    Some(match (property(fields, "folder"), property(fields, "subfolder")) {
        (Some(folder), None) => Output::InFolder(folder.into()),
        (Some(parent), Some(name)) => {
            Output::InSubfolder { parent: parent.into(), name: name.into(), moves_up: flag("moves-up")? }
        }
        (None, _) => {
            let uploads = uploads.keys().map(ToString::to_string).collect();
            Output::Forbidden(Leftovers { uploads, counts_folders: flag("counts-folders")? })
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::digest::Digest;

    #[test]
    fn each_comes_back_as_it_was_given_and_other_extensions_stay() {
        for output in [
            None,
            Some(Output::InFolder("/home/a b".into())),
            Some(Output::InSubfolder { parent: "/home".into(), name: "out/1".into(), moves_up: true }),
            Some(Output::Forbidden(Leftovers { uploads: vec!["app.py".to_owned()], counts_folders: true })),
        ] {
            let given = || Attachments {
                secrets: vec![field("KEY", "hunter2")],
                uploads: [("app.py".to_owned().try_into().unwrap(), Digest::of(b"pass"))].into(),
                output: output.clone(),
            };
            let mut extensions = [given().into_extensions(), vec![Extension::flag("other")]].concat();
            assert_eq!(Attachments::take(&mut extensions), Ok(given()));
            assert_eq!(extensions, [Extension::flag("other")]);
        }
        assert_eq!(Attachments::default().into_extensions(), []);
    }
}
