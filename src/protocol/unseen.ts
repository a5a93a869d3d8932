/** All that may draw nothing, look like a space, or change the direction of text. */
export const UNSEEN = /(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
