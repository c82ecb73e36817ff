use anyhow::Result;

use super::number::{self, Mark};
use super::reader::Table;
use super::resources::ResourceColumns;

fn read(text: &str) -> Result<Vec<(String, f64, f64)>> {
    let table = Table::parse("t.csv", text, &["name"], &["price", "cost"])?;
    let [name, memory, price] = [&["name"][..], &["memory_mib"], &["price", "cost"]].map(|names| table.required(names));
    let (name, memory, price) = (name?, memory?, price?);
    table.map(|row| {
        let number = |column| row.number(column).map(Option::unwrap_or_default);
        Ok((row.text(&name).unwrap_or_default().to_owned(), number(&memory)?, number(&price)?))
    })
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for text in [
        "name,memory_mib,price\na,16384,0.398\nb,512,1.591",
        "name,memory_mib,price\r\n\r\na,16384,0.398\r\n  \r\nb,512,1.591\r\n,,\r\n",
        "name,memory_mib,price\ra,16384,0.398\rb,512,1.591\r",
        "NAME , Memory (MiB) , Price,\n \"a\" , 16384.0, 3.98e-1,\nb, 512, 1.591,",
        "name,memory_mib,price\na,\"16,384\",0.398\nb,512,1.591",
        "sep=;\nname;memory_mib;price\na;16.384;0,398\nb;512;1,591",
        "name;memory_mib;price\na;16\u{a0}384;0,398\nb;512;1,591",
        "Our types, 2025\n\nprice\tnote\tname\tmemory_mib\n0.398\tx, y\ta\t16384\n1.591\t\tb\t512",
        "```csv\nname,memory_mib,price\na,16384,0.398\nb,512,1.591\n```",
    ] {
        assert_eq!(read(text).unwrap(), [("a".to_owned(), 16384.0, 0.398), ("b".to_owned(), 512.0, 1.591)], "{text}");
    }
}

#[test]
fn what_cannot_be_read_for_sure_is_refused_with_its_line() {
    for (text, cause) in [
        (" \n", "t.csv: the file is empty"),
        ("a,1,2", "no header"),
        ("name,memory_mib,price\n", "no rows"),
        ("name,memory,price\na,1,2", "needs a column named memory_mib; it has name, memory, price"),
        ("name,memory_mib,price,Price\na,1,2,3", "line 1: two columns are named price"),
        ("name,memory_mib,price,cost\na,1,2,3", "only one of the columns price and cost"),
        ("name,memory_mib,price\n\n\na,1,0,5", "line 4 has 4 cells"),
        ("name,memory_mib,price\n\"a,1,2\nb,1,2", "line 2 opens a quote"),
        ("name,memory_mib,price\na,1,\"2", "line 2 opens a quote"),
        ("name,memory_mib,price\r\na,1,2\r\n\r\nb,1,NaN", "t.csv, line 4: price: \"NaN\" is not a number"),
        ("name,memory_mib,price\na,1 GiB,2", "line 2: memory_mib: \"1 GiB\" is not a number"),
        ("name;memory_mib;price\na;512;1,591", "line 2: price: \"1,591\" may have a decimal mark"),
        ("name;memory_mib;price\na;512;0,5\nb;512;0.5", "line 3: price: \"0.5\" does not have the decimal mark"),
        ("name,memory_mib,price\na,1,2\nTotal,1,2", "line 3 looks like a row of totals"),
    ] {
        assert_refused(text, cause);
    }
}

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let error = format!("{:#}", read(text).unwrap_err());
    assert!(error.contains(cause), "{error}");
}

#[test]
fn an_open_quote_swallows_no_rows() {
    let with = |one, other| format!("name,memory_mib,price,note\n\na,1,2,{one}\nb,1,2,{other}\nc,1,2,");
    for (one, other) in [("\"x", "y"), ("\"x", "\"y\""), ("\"x", "\"y"), ("\"x\"\"", "y")] {
        assert_refused(&with(one, other), "t.csv: line 3 opens a quote that is not closed");
    }
    for (one, other) in [("\"two\nlines\" ", "\"\""), ("19\" rack", "\"a \"\"b\"\", c\"")] {
        assert_eq!(read(&with(one, other)).unwrap().len(), 3, "{one}");
    }
}

#[test]
fn a_decimal_mark_holds_for_the_file_only_if_its_cells_agree() {
    let price = |text| read(text).unwrap()[0].2;
    assert_eq!(price("name,memory_mib,price\na,\"0,5\",\"1,234\""), 1.234);
    assert_eq!(price("name,memory_mib,price\na,0.5,\"1,234\""), 1234.0);
    assert_eq!(price("name;memory_mib;price;note\na;0,5;1,234;2,5"), 1.234);
    assert_eq!(price("name;note;memory_mib;price\na;1.5;1;1,234\nb;;1;0,5"), 1.234);
    for text in [
        "name;note;memory_mib;price\na;1.5;1;1,234",
        "name;note;memory_mib;price\na;1.5;0,5;1,234",
        "name,note,memory_mib,price\na,\"2,5\",1,\"1,234\"",
    ] {
        assert_refused(text, "line 2: price: \"1,234\" may have a decimal mark");
    }
}

#[test]
fn a_row_of_totals_has_both_the_name_and_the_sums() {
    let ending = |last| format!("name,memory_mib,price\na,1,0.333\nb,2,0.333\n{last}");
    for last in ["sum,2,0.333", "total,3,5", "c,3,0.666"] {
        assert_eq!(read(&ending(last)).unwrap().len(), 3, "{last}");
    }
    assert_eq!(read("name,memory_mib,price\nsum,1,2").unwrap().len(), 1);
    for last in ["Sum,3,0.666", "Total:,3,0.67", "Grand total,3,", ",total,0.666"] {
        assert_refused(&ending(last), "line 4 looks like a row of totals");
    }
}

#[test]
fn sizes_come_in_the_components_units() {
    let sizes = |text: &str| {
        let table = Table::parse("t.csv", text, &["name"], &[])?;
        let columns = ResourceColumns::of(&table)?;
        table.map(|row| Ok(serde_json::to_string(&columns.read(row)?)?))
    };
    let expected = [r#"{"cpus":0.5,"gpus":2,"memory":"1536MiB"}"#, r#"{"memory":"1GiB"}"#];
    assert_eq!(sizes("name,vcpus,memory_gib,gpus\na,0.5,1.5,2\nb,,1,0").unwrap(), expected);
    assert_eq!(sizes("name,cpu_milli,memory_mib,gpu_milli\na,500,1536,2000\nb,0,1024,").unwrap(), expected);
    for (cell, cause) in [("-1", "negative"), ("1e30", "too large"), ("", "memory_mib is empty")] {
        let error = format!("{:#}", sizes(&format!("name,memory_mib\na,{cell}")).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn fuzz_numbers() {
    crate::util::fuzz::fuzz(&["1,234.5", "1.234,5", "16\u{a0}384", "-3.98e-1", "1'000"], |text| {
        let Ok(read) = number::parse(text, None) else { return false };
        assert!(read.is_finite());
        assert_eq!(number::parse(&read.to_string(), Some(Mark::Point)), Ok(read));
        assert_eq!(number::parse(&read.to_string().replace('.', ","), Some(Mark::Comma)), Ok(read));
        // What needs no mark to be read cannot be changed by one.
        assert!(
            [Mark::Point, Mark::Comma].iter().flat_map(|mark| number::parse(text, Some(*mark))).all(|it| it == read)
        );
        true
    });
}

#[test]
fn fuzz_tables() {
    let seeds = [
        "name,memory_mib,price\n\"a, \"\"b\"\"\",\"16,384\",0.398\nb,512,1\n",
        "Title\n\nname;memory_mib;price\r\na;1;0,5",
    ];
    crate::util::fuzz::fuzz(&seeds, |text| {
        let Ok(rows) = read(text) else { return false };
        let mut clean = csv::Writer::from_writer(b"name,memory_mib,price\n".to_vec());
        // The frame keeps a name from being trimmed once more, or from making a total of its row.
        let framed: Vec<_> =
            rows.into_iter().map(|(name, memory, price)| (format!("x{name}x"), memory, price)).collect();
        framed.iter().for_each(|row| clean.serialize(row).unwrap());
        match read(&String::from_utf8(clean.into_inner().unwrap()).unwrap()) {
            Ok(again) => assert_eq!(again, framed),
            Err(error) => panic!("{error:#}"),
        }
        true
    });
}
