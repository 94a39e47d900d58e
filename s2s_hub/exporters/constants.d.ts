/** web_modules.py generates constants.js: the constants of each Python module that a script names. */
declare const constants: Record<string, Record<string, any>>;
export default constants;
