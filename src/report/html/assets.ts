// The build puts the text of these two files here.
import script from './page.browser.js' with { type: 'text' };
import style from './page.css' with { type: 'text' };

export const SCRIPT: string = script;
export const STYLE: string = style;
