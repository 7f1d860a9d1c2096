//! Fills in the built-in pages.

/// Renders a template. If `name` ends in `.html`, every value is escaped.
pub(crate) fn render(name: &str, template: &str, values: &serde_json::Value) -> std::io::Result<String> {
    let rendered = minijinja::Environment::new().render_named_str(name, template, minijinja::value::Serde(values));
    rendered.map(|text| text + "\n").map_err(std::io::Error::other)
}
