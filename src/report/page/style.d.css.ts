/** The bundler imports a style sheet as a string. */
declare const styleSheet: string;
export default styleSheet;
