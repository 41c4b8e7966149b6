//! Compiles a `.proto` with what it imports.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::FileDescriptor;
use prost_reflect::prost_types::FileDescriptorProto;
use protox::Error;
use protox::file::{File, FileResolver, GoogleFileResolver};

/// The parser recurses.
const MAX_NESTING: i32 = 100;

/// Files that a Confluent registry knows without a reference, by name, package and what they define.
const BUILT_IN: [(&str, &str, &str); 16] = [
    (
        "confluent/meta.proto",
        "confluent",
        "import 'google/protobuf/descriptor.proto';
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3;
        repeated Rule rules = 4; }
        message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    (
        "confluent/type/decimal.proto",
        "confluent.type",
        "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    ("confluent/types/decimal.proto", "confluent.type", "import public 'confluent/type/decimal.proto';"),
    ("confluent/type/variant.proto", "confluent.type", "message Variant { bytes metadata = 1; bytes value = 2; }"),
    ("google/type/date.proto", "google.type", "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    ("google/type/decimal.proto", "google.type", "message Decimal { string value = 1; }"),
    ("google/type/fraction.proto", "google.type", "message Fraction { int64 numerator = 1; int64 denominator = 2; }"),
    ("google/type/latlng.proto", "google.type", "message LatLng { double latitude = 1; double longitude = 2; }"),
    (
        "google/type/money.proto",
        "google.type",
        "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "google.type",
        "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
    (
        "google/type/dayofweek.proto",
        "google.type",
        "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3; THURSDAY = 4;
        FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }",
    ),
    (
        "google/type/month.proto",
        "google.type",
        "enum Month { MONTH_UNSPECIFIED = 0; JANUARY = 1; FEBRUARY = 2; MARCH = 3; APRIL = 4; MAY = 5; JUNE = 6;
        JULY = 7; AUGUST = 8; SEPTEMBER = 9; OCTOBER = 10; NOVEMBER = 11; DECEMBER = 12; }",
    ),
    (
        "google/type/datetime.proto",
        "google.type",
        "import 'google/protobuf/duration.proto';
        message DateTime { int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5;
        int32 seconds = 6; int32 nanos = 7;
        oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }
        message TimeZone { string id = 1; string version = 2; }",
    ),
    (
        "google/type/interval.proto",
        "google.type",
        "import 'google/protobuf/timestamp.proto';
        message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }",
    ),
    (
        "google/type/color.proto",
        "google.type",
        "import 'google/protobuf/wrappers.proto';
        message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }",
    ),
    (
        "google/type/postal_address.proto",
        "google.type",
        "message PostalAddress { int32 revision = 1; string region_code = 2; string language_code = 3;
        string postal_code = 4; string sorting_code = 5; string administrative_area = 6; string locality = 7;
        string sublocality = 8; repeated string address_lines = 9; repeated string recipients = 10;
        string organization = 11; }",
    ),
];

struct Sources {
    /// By name. The first is the one to compile.
    texts: Vec<(String, String)>,
    folders: Vec<PathBuf>,
}

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        // The compiler's own copies of these always suit it.
        if let Ok(file) = GoogleFileResolver::new().open_file(name) {
            return Ok(file);
        } else if let Some((_, text)) = self.texts.iter().find(|(known, _)| known == name) {
            return parse(name, text);
        } else if let Some(path) = self.folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()) {
            return parse(name, &std::fs::read_to_string(path).map_err(Error::new)?);
        }
        let (_, package, body) = BUILT_IN.iter().find(|it| it.0 == name).ok_or_else(|| Error::file_not_found(name))?;
        parse(name, &format!("syntax = 'proto3'; package {package}; {body}"))
    }
}

/// A registry may hold a file as a descriptor in base64, which is how some serializers send it.
fn parse(name: &str, text: &str) -> Result<File, Error> {
    if let Ok(descriptor) = BASE64_STANDARD.decode(text) {
        let file: FileDescriptorProto = File::decode_file_descriptor_proto(&descriptor[..]).map_err(Error::new)?.into();
        return Ok(File::from_file_descriptor_proto(FileDescriptorProto { name: Some(name.to_owned()), ..file }));
    }
    let mut depths = text.bytes().scan(0, |depth, byte| {
        *depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_NESTING) {
        return Err(Error::new(std::io::Error::other(format!("{name} nests over {MAX_NESTING} deep"))));
    }
    File::from_source(name, text.trim_start_matches('\u{FEFF}'))
}

fn compile(sources: Sources) -> Result<FileDescriptor, String> {
    let name = sources.texts[0].0.clone();
    let mut compiler = protox::Compiler::with_file_resolver(sources);
    // Only its debug form has the line and column.
    compiler.open_file(&name).map_err(|error| format!("{error:?}"))?;
    compiler.descriptor_pool().get_file_by_name(&name).ok_or_else(|| format!("{name} was not compiled"))
}

pub fn compile_file(path: &Path, text: String) -> Result<FileDescriptor, String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    compile(Sources { texts: vec![(name, text)], folders: path.ancestors().skip(1).map(Path::to_owned).collect() })
}

pub fn compile_registered(text: String, mut references: Vec<(String, String)>) -> Result<FileDescriptor, String> {
    references.insert(0, ("registered-schema.proto".to_owned(), text));
    compile(Sources { texts: references, folders: Vec::new() })
}
