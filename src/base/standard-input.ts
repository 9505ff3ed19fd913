/** The name that stands for standard input wherever a file's would. */
export const STANDARD_INPUT = '<stdin>';
