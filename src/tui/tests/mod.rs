mod fixture;
mod moving;
mod screens;
