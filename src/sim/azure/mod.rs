#[derive(Debug, Default, serde::Deserialize)]
pub struct Fleet {}

pub fn build(_: Fleet) -> Result<Box<dyn super::cloud::Cloud>, String> {
    Err("this cloud is not simulated".into())
}
