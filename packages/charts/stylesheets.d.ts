// A stylesheet is imported for its effect: the bundler gathers them into the page's one file.
declare module "*.css";
